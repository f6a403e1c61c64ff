// Draws ratios with their intervals on a logarithmic axis: one in a row of a table, or all of a measure together.

const TONES_IN_LAYERS = ["neutral", "excused", "fine", "failed"]; // the worst on top
const CROWDED = 150; // with more ratios than this, the marks are thinner

/** As `h`, for SVG. */
function drawn(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, printable(String(value)));
  return fill(element, children);
}

/** Holds each ratio and the tolerance. An interval may run off its end: one wild interval must not flatten the rest. */
function axisFor(lines) {
  const tolerance = lines.reduce((most, line) => Math.max(most, line.tolerance), 0);
  const margin = Math.max(1.05, (1 + tolerance) ** 2);
  const sure = lines.filter((line) => line.ratio > 0);
  const least = sure.reduce((low, line) => Math.min(low, Math.max(line.low, line.ratio / margin)), 1 / margin);
  const most = sure.reduce((high, line) => Math.max(high, Math.min(line.high, line.ratio * margin)), margin);
  function percent(ratio) {
    const share = Math.log(ratio / least) / Math.log(most / least);
    return Number(Math.max(0, Math.min(100, 4 + 92 * share)).toFixed(2));
  }
  return { least, most, percent, band: [percent(1 / (1 + tolerance)), percent(1 + tolerance)] };
}

/** `at(position, percent)` gives a point of the drawing, which is 100 by 100 and stretches to its box. */
function plotOf(lines, axis, at, label) {
  const [from, to] = axis.band;
  const position = (index) => ((100 * (index + 0.5)) / lines.length).toFixed(2);
  const layers = grouped(lines.keys(), (index) => lines[index].tone);
  const marks = TONES_IN_LAYERS.filter((tone) => layers.has(tone)).map((tone) => {
    const point = (index, field) => at(position(index), axis.percent(lines[index][field]));
    const intervals = layers.get(tone).map((index) => `M${point(index, "low")}L${point(index, "high")}`);
    const dots = grouped(layers.get(tone), (index) => (lines[index].lacksInterval ? "ratios unsure" : "ratios"));
    const dot = (index) => `M${point(index, "ratio")}h0`;
    return drawn(
      "g",
      { class: tone },
      drawn("path", { class: "intervals", d: intervals.join("") }),
      [...dots].map(([kind, indexes]) => drawn("path", { class: kind, d: indexes.map(dot).join("") })),
    );
  });
  const size = { viewBox: "0 0 100 100", preserveAspectRatio: "none" };
  return drawn(
    "svg",
    { ...size, class: lines.length > CROWDED ? "plot crowded" : "plot", role: "img", "aria-label": label },
    drawn("path", { class: "band", d: `M${at(0, from)}L${at(100, from)}L${at(100, to)}L${at(0, to)}z` }),
    drawn("path", { class: "unchanged", d: `M${at(0, axis.percent(1))}L${at(100, axis.percent(1))}` }),
    marks,
  );
}

function intervalView(line, axis) {
  if (line.ratio === null) return null;
  const label = `${ratioOf(line)}, ${intervalOf(line)}`;
  return plotOf([line], axis, (position, percent) => `${percent} ${position}`, label);
}

/** The axis's ends, and 1× where there is room for it. `side` is the edge that its positions count from. */
function ticksView(axis, side) {
  const hasRoom = (end) => Math.abs(axis.percent(end) - axis.percent(1)) > (side === "left" ? 24 : 10);
  const ticks = [1, ...[axis.least, axis.most].filter(hasRoom)].map((ratio) =>
    h("span", { style: { [side]: `${axis.percent(ratio)}%` } }, ratio === 1 ? "1×" : `${timesText(ratio)}×`),
  );
  return h("div.ticks", { "aria-hidden": true }, ticks);
}

/** Every cell's ratio for one measure, the highest at the left. A click opens the cell under it. */
function measureView(measure, all) {
  const lines = all.filter((line) => line.ratio !== null).sort((a, b) => b.ratio - a.ratio);
  const groups = grouped(all, (line) => (line.emulated ? `${line.answer} (emulated)` : line.answer));
  const tally = [...groups].map(([answer, group]) => `${figure(group.length)} ${answer}`).join(", ");
  const caption = h("figcaption", h("b", measure), " ", h("span.quiet", tally));
  if (!lines.length) return h("figure", caption, h("p.quiet", "No ratio to plot."));
  const axis = axisFor(lines);
  const plot = plotOf(lines, axis, (position, percent) => `${position} ${100 - percent}`, `${measure}: ${tally}`);
  /** Many cells may share a column of pixels, so the height counts too. */
  function nearest({ clientX, clientY }) {
    const box = plot.getBoundingClientRect();
    const distance = (line, index) =>
      Math.hypot(
        box.left + (box.width * (index + 0.5)) / lines.length - clientX,
        box.bottom - (box.height * axis.percent(line.ratio)) / 100 - clientY,
      );
    const distances = lines.map(distance);
    return lines[distances.indexOf(distances.reduce((a, b) => Math.min(a, b)))];
  }
  function mousemove(event) {
    const line = nearest(event);
    frame.title = printable(`${oneLine(line.case)} · ${placeOf(line)}: ${ratioOf(line)}, ${line.answer}`);
  }
  function click(event) {
    const { cell } = nearest(event);
    if (cell) openCell(cell);
  }
  const frame = h("div.frame", { mousemove, click }, ticksView(axis, "bottom"), plot);
  return h("figure", caption, frame);
}
