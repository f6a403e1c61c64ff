// The matrix's headings, and the widths of its columns: the most spelt-out layout that fits the window.

const LAYOUTS = [
  { words: true },
  {},
  { turnedModes: true },
  { turnedModes: true, turnedTargets: true },
];
const NARROW = 700; // below this width, a case's name has a line of its own above its cells
const SIZES = { name: 230, widestName: 520, scope: 76, glyph: 24, narrowestGlyph: 13, spare: 24 };
const ruler = document.createElement("canvas").getContext("2d");

/** The width of the widest text, in the matrix's font. */
function widest(texts, pixels = 12) {
  ruler.font = `600 ${pixels}px ${getComputedStyle(matrix.element).fontFamily}`;
  return Math.ceil(texts.reduce((most, text) => Math.max(most, ruler.measureText(printable(text)).width), 0));
}

/** The parts of a triple, between which its heading may wrap. */
const partsOf = (target) => target.split(/(?<=-)/);
const hasModes = () => new Set(matrix.columns.map((cell) => cell.mode)).size > 1;

/** What a heading says under the triple. The top of the page says what holds for every one of many targets. */
function targetNotes(cell) {
  const notesOf = (one) => {
    const host = targetIn(runOf(one), one)?.host;
    return [one.lane, host?.emulation && "emulated", host?.stand_in && "stand-in"];
  };
  const all = matrix.targets.map(([first]) => notesOf(first));
  const isShared = (note, index) => (!index || all.length > 3) && all.every((other) => other[index] === note);
  return [...new Set(notesOf(cell).filter((note, index) => note && !isShared(note, index)))];
}

/** The least width of each column in a layout. No heading or verdict is ever cut short. */
function widthsIn({ words, turnedModes, turnedTargets }) {
  const letter = hasLetters ? 14 : 0;
  const glyph = turnedTargets ? SIZES.narrowestGlyph : SIZES.glyph;
  const content = letter + (words ? widest([...verdictCounts.keys()]) + 38 : glyph);
  return matrix.targets.flatMap((modes) => {
    const notes = targetNotes(modes[0]);
    const heading = turnedTargets
      ? SIZES.narrowestGlyph
      : widest([...partsOf(modes[0].target), ...notes], words ? 12 : 11) + (words ? 18 : 7);
    return modes.map((cell) => {
      const mode = words || (hasModes() && !turnedModes) ? widest([cell.mode]) + (words ? 18 : 6) : 0;
      return Math.max(content, mode, heading / modes.length);
    });
  });
}

function layOut() {
  const { element } = matrix;
  const narrow = element.clientWidth < NARROW;
  const scope = matrix.scoped ? SIZES.scope : 0;
  const room = element.clientWidth - (narrow ? 8 : SIZES.name + scope + 4);
  const layout = LAYOUTS.find((one) => sum(widthsIn(one), Number) <= room) ?? LAYOUTS.at(-1);
  const least = widthsIn(layout);
  let spare = Math.max(0, room - sum(least, Number));
  const wanted = Math.min(SIZES.widestName, widest([matrix.longestName], 14) + 24) - SIZES.name;
  const longer = narrow ? 0 : Math.max(0, Math.min(wanted, spare));
  spare -= longer;
  const wider = Math.min(spare / least.length, narrow ? Infinity : SIZES.spare * (layout.words ? 2 : 1));
  const widths = least.map((width) => width + wider);
  spare -= wider * least.length;
  const name = narrow ? 4 : Math.min(SIZES.widestName, SIZES.name + longer + spare) + scope;
  matrix.rowHeight = narrow ? 52 : 30;
  for (const [flag, on] of Object.entries({
    narrow,
    compact: !layout.words,
    "turned-modes": layout.turnedModes,
    "turned-targets": layout.turnedTargets,
    "two-lines": matrix.targets.every((modes) => modes.length * Math.min(...widths) >= 26),
    "one-mode": !hasModes(),
  }))
    element.classList.toggle(flag, Boolean(on));
  for (const [property, value] of Object.entries({
    columns: [name, ...widths].map((width) => `${width}px`).join(" "),
    width: `${Math.floor(name + sum(widths, Number))}px`,
    sight: `${element.clientWidth}px`,
    row: `${matrix.rowHeight}px`,
  }))
    element.style.setProperty(`--${property}`, value);
  element.style.setProperty("--head", `${matrix.head.offsetHeight}px`);
}

function headView() {
  const targets = matrix.targets.map((modes) => {
    const attributes = {
      role: "columnheader",
      title: [modes[0].target, ...targetNotes(modes[0])].join(" · "),
      "aria-colspan": modes.length,
      style: { gridColumn: `span ${modes.length}` },
    };
    const isChoice = data.columns.target[0].length > 1;
    if (isChoice) attributes.click = () => toggleFilter("on", modes[0].target);
    const triple = h(
      "b",
      partsOf(modes[0].target).map((part) => h("span", part)),
    );
    const notes = targetNotes(modes[0]).map((note) => [h("span", note), " "]);
    return h(isChoice ? "div.target.choice" : "div.target", attributes, h("div", triple, " ", h("span.quiet", notes)));
  });
  const modes = matrix.columns.map((cell) =>
    h(`div.mode${cell.opensTarget ? ".first" : ""}`, { role: "columnheader" }, h("span", cell.mode)),
  );
  const corner = [h("span", "Case"), matrix.scoped && h("span.scope", "Fails on")];
  return h(
    "div.head",
    { role: "rowgroup" },
    h("div.row", { role: "row" }, h("div.label", { role: "columnheader" }), targets),
    h("div.row", { role: "row" }, h("div.label", { role: "columnheader" }, corner), modes),
  );
}
