// Two outputs side by side, around the first byte at which they part.

const CONTEXT = 2;

/** Pairs of indexes into two lists of lines, by their longest common subsequence. A gap is undefined. */
function aligned(ours, theirs) {
  const common = Array.from({ length: ours.length + 1 }, () => new Uint16Array(theirs.length + 1));
  for (let i = ours.length - 1; i >= 0; i--) {
    for (let j = theirs.length - 1; j >= 0; j--) {
      common[i][j] =
        ours[i] === theirs[j] ? common[i + 1][j + 1] + 1 : Math.max(common[i + 1][j], common[i][j + 1]);
    }
  }
  const pairs = [];
  for (let i = 0, j = 0; i < ours.length || j < theirs.length;) {
    const both = i < ours.length && j < theirs.length;
    if (both && (ours[i] === theirs[j] || common[i][j] === common[i + 1][j + 1])) pairs.push([i++, j++]);
    else if (both ? common[i + 1][j] >= common[i][j + 1] : i < ours.length) pairs.push([i++, undefined]);
    else pairs.push([undefined, j++]);
  }
  return pairs;
}

/** A line, with all marked that lies between the start and the end that it shares with the other. */
function markedLine(line, other) {
  const ours = lettersOf(line);
  const theirs = lettersOf(other ?? "");
  const most = Math.min(ours.length, theirs.length);
  let head = 0;
  let tail = 0;
  while (head < most && ours[head] === theirs[head]) head++;
  while (head + tail < most && ours.at(-1 - tail) === theirs.at(-1 - tail)) tail++;
  return visibleLine(ours, head, ours.length - tail);
}

function textRows(difference, sides, cut) {
  const lines = sides.map(linesOf);
  const before = sides[0].slice(0, difference.offset - difference.start).split("\n").length - 1;
  const pairs = aligned(...lines);
  // Where an excerpt is cut, its last line and what the other side has beyond it only seem to differ.
  const unsure = (pair) =>
    pair.some((index, side) => cut[side] && (index ?? Infinity) >= lines[side].length - 1);
  while (pairs.length > before + 1 && unsure(pairs.at(-1))) pairs.pop();
  return pairs.map((pair) => {
    const texts = pair.map((index, side) => lines[side][index]);
    const half = (side) =>
      texts[side] && [
        String(difference.line - before + pair[side]),
        markedLine(texts[side], texts[1 - side]),
      ];
    return { same: texts[0] === texts[1], half };
  });
}

function hexRows(difference, sides) {
  return hexOffsets(Math.max(sides[0].length, sides[1].length)).map((at) => ({
    same: sides[0].slice(at, at + HEX_WIDTH) === sides[1].slice(at, at + HEX_WIDTH),
    half: (side) =>
      at < sides[side].length && [hex(difference.start + at, 4), hexRow(sides[side], at, sides[1 - side])],
  }));
}

function diffRows(rows) {
  const near = rows.map((_, index) =>
    rows.slice(Math.max(0, index - CONTEXT), index + CONTEXT + 1).some((row) => !row.same),
  );
  return rows.map((row, index) => {
    if (!near[index]) return near[index - 1] !== false && h("tr", h("td.gap", { colspan: 4 }, "⋯"));
    return h(
      "tr",
      ["expected", "actual"].map((name, side) => {
        const [number, content] = row.half(side) || [];
        const kind = !content ? "absent" : row.same ? "same" : name;
        return [
          h(`td.gutter.${kind}`, number, kind === name ? [" −", " +"][side] : "  "),
          h(`td.${kind}`, [content]),
        ];
      }),
    );
  });
}

function diffView(difference, names) {
  const sides = [difference.expected, difference.actual].map((text) => atob(text));
  const sizes = [difference.expected_size, difference.actual_size];
  const cut = sides.map((bytes, side) => difference.start + bytes.length < sizes[side]);
  const at = difference.offset - difference.start;
  const [ours, theirs] = sides.map((bytes) =>
    at < bytes.length ? `0x${hex(bytes.charCodeAt(at))}` : "the end",
  );
  const body = h("tbody");
  const toggle = h("button", { click: () => draw(toggle.ariaPressed !== "true") }, "Hex");
  function draw(asHex) {
    toggle.ariaPressed = asHex;
    fill(body, diffRows(asHex ? hexRows(difference, sides) : textRows(difference, sides, cut)));
  }
  draw(sides.some(isBinary));
  const heads = names.map((name, side) =>
    h("th", { colspan: 2, scope: "col" }, name, " ", h("span.quiet", counted(sizes[side], "byte"))),
  );
  const columns = h(
    "colgroup",
    names.map(() => [h("col.gutter"), h("col")]),
  );
  const where = `${difference.stream}, byte ${difference.offset}, line ${difference.line}: ${ours} against ${theirs}`;
  return h(
    "figure.diff",
    h("figcaption", h("span", where, cut.includes(true) && ". This is an excerpt."), toggle),
    h("div.scroll", { tabindex: 0 }, h("table", columns, h("thead", h("tr", heads)), body)),
  );
}
