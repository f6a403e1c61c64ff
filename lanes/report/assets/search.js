// Finds the cells that have the words of a search in their names, their facts or their output.

const plain = (text) => text.toLowerCase().normalize();
const lenient = new TextDecoder();

function textOfBytes(bytes) {
  return /[^\0-\x7f]/.test(bytes) ? lenient.decode(Uint8Array.from(codesOf(bytes))) : bytes;
}

/** Commands are left out: a compiler in `target/release/` would make every cell match the mode `release`. */
function evidenceText(evidence) {
  if (!evidence) return "";
  const { difference, sanitizer, log, votes = [], unshipped, oracle, binary } = evidence;
  const sides = [oracle, binary].filter(Boolean);
  const streams = sides.flatMap((side) => Object.keys(STREAMS).map((field) => side[field])).filter(Boolean);
  const excerpts = difference ? [difference.expected, difference.actual].map((text) => atob(text)) : [];
  return [
    log,
    sanitizer && [sanitizer.kind, sanitizer.frames, sanitizer.text],
    [...excerpts, ...streams.flatMap(endsOf)].map(textOfBytes),
    sides.map((side) => side.ending && endingText(side.ending)),
    votes.map(voteRow),
    unshipped,
  ]
    .flat(Infinity)
    .join("\n");
}

function rulesText(names) {
  const rules = data.runs.flatMap((run) => run.rules ?? []).filter((rule) => names.includes(rule.name));
  return [...names, ...rules.map((rule) => rule.reason)].join("\n");
}

const SEARCHED = [
  ...["case", "suite", "lane", "target", "mode", "verdict", "actual", "reason", "expected", "signature"],
  ...["symptom", "output", "recorded", "steps", "host", "retried", "normalized", "evidence"],
];
const TEXT_OF = { evidence: evidenceText, normalized: rulesText };
let searchedColumns = null; // made at the first search, since decoding every output takes time

function searchedColumn(field) {
  const [values, chosen] = data.columns[field];
  const textOf = TEXT_OF[field] ?? String;
  return { texts: values.map((value) => plain(printable(textOf(value)))), chosen };
}

/** Without the signs around each, so that `a.c [release, TARGET]` or a line of a diff can be pasted. */
function wordsOf(query) {
  const words = plain(query).split(/[\s·↵]+/);
  const bare = words.map((word) => printable(word.replace(/^[[("'`…]+|[\])"'`,:;…]+$/g, "")));
  return bare.filter((word) => word && !Object.values(GLYPHS).includes(word));
}

/** Each word of the query, with a function that says whether a cell has it. */
function termsOf(query) {
  return wordsOf(query).map((word) => {
    searchedColumns ??= SEARCHED.map(searchedColumn);
    const columns = searchedColumns
      .map(({ texts, chosen }) => ({ hits: texts.map((text) => text.includes(word)), chosen }))
      .filter(({ hits }) => hits.includes(true));
    return { word, isIn: (cell) => columns.some(({ hits, chosen }) => !chosen || hits[chosen[cell.number]]) };
  });
}

/** The cells and the lines of a comparison that have each word. A line that is found brings its cell. */
function searched(query) {
  const terms = termsOf(query);
  if (!terms.length) return { cells, lines: comparisonLines };
  const lines = comparisonLines.filter((line) => {
    line.text ??= plain(printable(lineText(line)));
    return terms.every(({ word, isIn }) => line.text.includes(word) || (line.cell && isIn(line.cell)));
  });
  const brought = new Set(lines.map((line) => line.cell));
  return { cells: cells.filter((cell) => brought.has(cell) || terms.every(({ isIn }) => isIn(cell))), lines };
}
