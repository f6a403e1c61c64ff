// The report's cells, unpacked from their columns, and what is asked of a cell everywhere.

const data = JSON.parse(byId("data").textContent);
const statuses = new Map(Object.entries(data.statuses));
const TONES = ["failed", "broken", "excused", "fine"]; // the worst first
const GLYPHS = { fine: "✓", skipped: "–", xfail: "≈", failed: "✕", broken: "!", "not-run": "○" };

/** Reads its fields from the columns, so that opening a large report copies nothing. */
class Cell {
  constructor(number) {
    this.number = number;
    this.tone = toneOf(this.verdict);
  }
}
for (const [field, [values, chosen]] of Object.entries(data.columns)) {
  Object.defineProperty(Cell.prototype, field, {
    get() {
      return values[chosen ? chosen[this.number] : 0];
    },
  });
}
const cells = Array.from({ length: data.count }, (_, number) => new Cell(number));

/** A verdict from a later release counts as a failure. */
function toneOf(verdict) {
  const status = statuses.get(verdict) ?? "failed";
  return status === "fine" && verdict !== "pass" ? "excused" : status;
}

function glyphOf(verdict) {
  const tone = toneOf(verdict);
  return GLYPHS[tone === "excused" || verdict === "not-run" ? verdict : tone];
}

const severity = (tone) => TONES.indexOf(tone);
const badge = (verdict) => h(`span.badge.${toneOf(verdict)}`, `${glyphOf(verdict)} ${verdict}`);
const placeOf = (cell) => `${cell.lane} · ${cell.target} · ${cell.mode}`;
const reasonOf = (cell) => (cell.verdict === "xfail" ? cell.expected : cell.reason);
const targetIn = (run, cell) => run?.targets?.find((target) => target.triple === cell.target);

/** A link that shows the cell's details. */
function linkTo(cell) {
  return [h("a", { href: `#cell-${cell.number}` }, oneLine(cell.case)), " ", h("span.quiet", placeOf(cell))];
}

function runOf(cell) {
  const runs = data.runs.filter((run) => run.options.lane === cell.lane);
  return runs.find((run) => targetIn(run, cell)) ?? runs[0];
}

function shellWords(words) {
  const quoted = (word) => (/^([\w@%+=:,./-]+|&&)$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
  return words.map(quoted).join(" ");
}

/** As `rerun_command` in text.py. */
function rerunCommand(run, cell) {
  const exact = cell.case.replace(/[\][\\.^$*+?{}|()]/g, "\\$&").replace(/(?! )[\p{C}\p{Z}]/gu, (letter) => {
    const code = letter.codePointAt(0);
    return (
      NAMED[letter] ??
      (code < 0x100 ? `\\x${hex(code)}` : code < 0x10000 ? `\\u${hex(code, 4)}` : `\\U${hex(code, 8)}`)
    );
  });
  const mode = run.scoreboard ? [] : ["--mode", cell.mode];
  const words = ["--target", cell.target, ...mode, "--filter", `^${exact}$`];
  return `${data.reruns[data.runs.indexOf(run)]} ${shellWords(words)}`;
}

const SEARCHED = [
  "case",
  "suite",
  "lane",
  "target",
  "mode",
  "verdict",
  "reason",
  "expected",
  "signature",
  "output",
];

/** The cells that have one of the verdicts, and each word of the query in some field. */
function matching(query, verdicts) {
  let found = verdicts.size ? cells.filter((cell) => verdicts.has(cell.verdict)) : cells;
  const plain = (text) => text.toLowerCase().normalize();
  for (const word of plain(query).split(/\s+/).filter(Boolean)) {
    const tests = SEARCHED.map((field) => {
      const [values, chosen] = data.columns[field];
      return { hits: values.map((value) => plain(value).includes(word)), chosen };
    }).filter(({ hits }) => hits.includes(true));
    found = found.filter((cell) => tests.some(({ hits, chosen }) => !chosen || hits[chosen[cell.number]]));
  }
  return found;
}
