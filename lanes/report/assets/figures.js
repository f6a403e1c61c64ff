// A comparison with a base, as lines: each is a change of behaviour, a cell's figure or a mean.

const CHANGES = ["regressed", "new failure", "disappeared", "changed", "fixed", "new"]; // the worst first
const CHANGE_TONES = { changed: "excused", fixed: "fine", new: "neutral" };
const ANSWERS = ["worse", "too noisy to tell", "better", "same", "too short to time", "identical"];
const MEASURES = ["run time", "compile time", "peak memory", "size"];
const ANSWER_TONES = { worse: "failed", better: "fine", "too noisy to tell": "excused" };

const comparedRuns = data.runs.filter((run) => run.comparison);
const cellKey = (one) => [one.lane, one.target, one.suite, one.case, one.mode].join("\0");
const cellsByKey = new Map(comparedRuns.length ? cells.map((cell) => [cellKey(cell), cell]) : []);

function linesOfRun(run) {
  const { tolerance, changes = [], cells: measured = [], means = [] } = run.comparison;
  function placed({ figures, ...fields }) {
    const line = { ...fields, lane: run.options.lane, run, tolerance };
    line.cell = cellsByKey.get(cellKey(line));
    return line;
  }
  const figuresOf = (part) => (owner) => {
    const place = placed(owner);
    return owner.figures.map((one) => figureLine({ ...place, ...one, part }));
  };
  return [
    ...changes.map((change) => ({ ...placed(change), part: "change" })),
    ...means.flatMap(figuresOf("mean")),
    ...measured.flatMap(figuresOf("figure")),
  ];
}

/** A ratio stays only where it is an answer. One missing end is unbounded; with both missing, there is no interval. */
function figureLine(line) {
  const isMeasured = line.ratio != null && !["identical", "too short to time"].includes(line.answer);
  line.lacksInterval = line.low == null && line.high == null;
  line.ratio = isMeasured ? line.ratio : null;
  line.low = line.lacksInterval ? line.ratio : (line.low ?? 0);
  line.high = line.lacksInterval ? line.ratio : (line.high ?? Infinity);
  line.tone = line.emulated ? "neutral" : (ANSWER_TONES[line.answer] ?? "neutral");
  line.rank = 2 * ANSWERS.indexOf(line.answer) + Boolean(line.emulated);
  return line;
}

/** The surest bad news first. Of those that got better, the one that gained most leads. */
function worstFirst(a, b) {
  if (a.part !== b.part) return a.part < b.part ? -1 : 1;
  if (a.part === "change") return CHANGES.indexOf(a.kind) - CHANGES.indexOf(b.kind);
  return a.rank - b.rank || (a.answer === "better" ? a.ratio - b.ratio : b.ratio - a.ratio);
}

const comparisonLines = comparedRuns.flatMap(linesOfRun).sort(worstFirst);
const linesByCell = grouped(comparisonLines, (line) => line.cell);

/** The values that some line has, in the order of `known`. */
function valuesIn(field, known) {
  const present = new Set(comparisonLines.map((line) => line[field]).filter(Boolean));
  return [...new Set([...known, ...present])].filter((value) => present.has(value));
}
const measures = valuesIn("measure", MEASURES);
const answers = valuesIn("answer", ANSWERS);

const significant = new Intl.NumberFormat("en", { minimumSignificantDigits: 3, maximumSignificantDigits: 3 }).format;
const SCALES = {
  seconds: { first: 1e-6, step: 1000, names: ["µs", "ms", "s"] },
  bytes: { first: 1, step: 1024, names: ["B", "KiB", "MiB", "GiB"] },
  instructions: { first: 1, step: 1000, names: ["instr.", "k instr.", "M instr.", "G instr."] },
};

function amountText(amount, unit) {
  if (!amount) return "";
  const { first, step, names } = SCALES[unit];
  const power = Math.max(0, names.findLastIndex((_, index) => amount >= first * step ** index));
  const scaled = amount / (first * step ** power);
  return `${first === 1 && !power ? figure(Math.round(scaled)) : significant(scaled)} ${names[power]}`;
}

const decimals = comparedRuns.some((run) => run.comparison.tolerance < 0.05) ? 3 : 2;

function timesText(ratio) {
  if (ratio === Infinity) return "∞";
  return ratio >= 0.1 && ratio < 10 ? ratio.toFixed(decimals) : significant(ratio);
}

const ratioOf = (line) => (line.ratio === null ? "" : `${timesText(line.ratio)}×`);

function intervalOf(line) {
  if (line.lacksInterval) return "no interval";
  return line.low === line.high ? "exact" : `${timesText(line.low)} to ${timesText(line.high)}`;
}

/** What a search finds in a line. */
function lineText(line) {
  const names = [line.case, line.suite, line.lane, line.target, line.mode];
  if (line.part === "change") return [...names, line.kind, line.before, line.after].join("\n");
  return [...names, line.measure, line.answer, line.emulated && "emulated", ratioOf(line)].filter(Boolean).join("\n");
}
