// Two outputs side by side, around the first byte at which they part.

const CONTEXT = 2;
const LETTERS_OF_CONTEXT = 80;
const SIDES = ["expected", "actual"];
const SIGNS = ["−", "+"];

/** Two lines, with what differs marked and "…" for what is far from it. `begun` and `cut` tell of missing ends. */
function markedLines(texts, begun, cut) {
  const letters = texts.map((text) => lettersOf(text ?? ""));
  const pairs = aligned(...letters, cut);
  const changed = changesIn(pairs, ...letters);
  const same = !changed.includes(true);
  const places = pairs.map((pair, index) => ({ pair, changed: changed[index] }));
  const kept = around(places, (place, index) => place.changed || (same && !index), LETTERS_OF_CONTEXT);
  if (begun && kept[0]) kept.unshift(null);
  if (cut.includes(true) && kept.at(-1)) kept.push(null);
  return letters.map((own, side) => {
    const shown = kept.filter((place) => !place || place.pair[side] !== undefined);
    return visibleLine(
      shown.map((place) => (place ? own[place.pair[side]] : OMISSION)),
      shown.map((place) => place?.changed),
    );
  });
}

function textRows(difference, sides, cut) {
  // An excerpt may end inside a letter.
  const lines = sides.map((bytes, side) =>
    linesOf(cut[side] ? bytes.replace(/[\xc2-\xf4][\x80-\xbf]{0,2}$/, "") : bytes),
  );
  const before = sides[0].slice(0, difference.offset - difference.start).split("\n").length - 1;
  const pairs = aligned(...lines, cut);
  // Where an excerpt is cut, its last line only seems to differ.
  const cutIn = (pair) => pair.map((index, side) => cut[side] && index === lines[side].length - 1);
  while (pairs.length > before + 1 && cutIn(pairs.at(-1)).includes(true)) pairs.pop();
  return pairs.map((pair) => {
    const texts = pair.map((index, side) => lines[side][index]);
    function halves() {
      const ends = texts.includes(undefined) ? [false, false] : cutIn(pair);
      // An excerpt has two whole lines before the difference, unless they are too long for it.
      const begun = pair.includes(0) && before < 2 && difference.start > 0;
      return markedLines(texts, begun, ends).map(
        (line, side) => texts[side] && [String(difference.line - before + pair[side]), line],
      );
    }
    return { same: texts[0] === texts[1], halves };
  });
}

/** Bytes that one side lacks leave a gap there, so that what follows lines up again. */
function hexRows(difference, sides, cut) {
  const pairs = aligned(...sides, cut);
  return hexOffsets(pairs.length).map((at) => {
    const indexes = [0, 1].map((side) => pairs.slice(at, at + HEX_WIDTH).map((pair) => pair[side]));
    const bytes = indexes.map((own, side) => own.map((index) => sides[side][index]));
    const halves = () =>
      indexes.map((own, side) => {
        const first = own.find((index) => index !== undefined);
        return first >= 0 && [hex(difference.start + first, 4), hexRow(bytes[side], bytes[1 - side])];
      });
    return { same: bytes[0].every((byte, index) => byte === bytes[1][index]), halves };
  });
}

function diffRow(row) {
  if (!row) return h("tr", h("td.gap", { colspan: 4 }, "⋯"));
  return h(
    "tr",
    row.halves().map((half, side) => {
      const [number, content] = half || [];
      const kind = !content ? "absent" : row.same ? "same" : SIDES[side];
      return [
        h(`td.gutter.${kind}`, number, kind === SIDES[side] ? ` ${SIGNS[side]}` : "  "),
        h(`td.${kind}`, [content]),
      ];
    }),
  );
}

function diffView(difference, names) {
  const sides = [difference.expected, difference.actual].map((text) => atob(text));
  const sizes = [difference.expected_size, difference.actual_size];
  const cut = sides.map((bytes, side) => difference.start + bytes.length < sizes[side]);
  const at = difference.offset - difference.start;
  const [ours, theirs] = sides.map((bytes) =>
    at < bytes.length ? `0x${hex(bytes.charCodeAt(at))}` : "the end",
  );
  const [body, more] = [h("tbody"), h("div")];
  const toggle = h("button", { click: () => draw(toggle.ariaPressed !== "true") }, "Hex");
  function draw(asHex) {
    toggle.ariaPressed = asHex;
    const rows = around((asHex ? hexRows : textRows)(difference, sides, cut), (row) => !row.same, CONTEXT);
    fill(more, paged(fill(body), rows, diffRow));
  }
  draw(sides.some(isBinary));
  const heads = names.map((name, side) =>
    h(
      `th.${SIDES[side]}`,
      { colspan: 2, scope: "col" },
      h("span.sign", `${SIGNS[side]} `),
      `${name} `,
      h("span.quiet", counted(sizes[side], "byte")),
    ),
  );
  const columns = h(
    "colgroup",
    names.map(() => [h("col.gutter"), h("col")]),
  );
  const where = `${difference.stream}, byte ${difference.offset}, line ${difference.line}: ${ours} against ${theirs}`;
  return h(
    "figure.diff",
    h("figcaption", h("span", where, cut.includes(true) && ". This is an excerpt."), toggle),
    h("table", columns, h("thead", h("tr", heads)), body),
    more,
  );
}
