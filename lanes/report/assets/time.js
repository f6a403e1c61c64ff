// Where the time went, how the caches did, and the binary's speed against the oracle's.

const SLOWEST = 10;
const PHASES = ["build", "binary", "oracle", "other"];
const phaseName = (phase) => (phase === "binary" && hasScoreboard ? "engine" : phase);

function ratioText(binary, oracle) {
  if (!binary || !oracle) return "";
  const ratio = binary / oracle;
  return `${ratio < 10 ? ratio.toPrecision(2) : figure(Math.round(ratio))}× the oracle's time`;
}

/** Seconds for each of PHASES. What a cache or a recording stood in for took no time in this run. */
function phasesOf(group) {
  const ranOracle = (cell) =>
    onScoreboard(cell) ? isOracleRun(cell) : cell.oracle_cache !== "hit" && !cell.recorded;
  const known = [
    sum(group, (cell) => (cell.build_cache === "hit" ? 0 : cell.build_seconds)),
    sum(group, (cell) => (isOracleRun(cell) ? 0 : cell.binary_seconds)),
    sum(group, (cell) => (ranOracle(cell) ? cell.oracle_seconds : 0)),
  ];
  return [...known, Math.max(0, sum(group, (cell) => cell.seconds) - sum(known, Number))];
}

function barView(phases, longest) {
  const parts = phases.map((seconds, index) =>
    h(`i.${PHASES[index]}`, {
      title: `${phaseName(PHASES[index])} ${duration(seconds)}`,
      style: { width: `${(100 * seconds) / longest}%` },
    }),
  );
  return h("div.bar", { "aria-hidden": true }, parts);
}

/** `items` are sorted, the longest first. */
function timeTable(name, items, labelOf, phasesIn) {
  const longest = sum(phasesIn(items[0]), Number);
  const heads = [name, "in all", ...PHASES.map((phase) => [h(`i.key.${phase}`), phaseName(phase)]), ""];
  const row = (item) => {
    const phases = phasesIn(item);
    return [labelOf(item), ...[sum(phases, Number), ...phases].map(duration), barView(phases, longest)];
  };
  return h("div.figures", table(heads, items, row, { step: SLOWEST, name: `time by ${name}` }));
}

/** For the suites whose point is their time. A wrong answer's time says nothing. */
function speedView(found) {
  const timed = new Set(data.runs.flatMap((run) => run.timed ?? []));
  const pairs = found.filter((cell) => timed.has(cell.suite) && cell.verdict === "pass");
  const row = (cell) => [
    linkTo(cell),
    duration(cell.binary_seconds),
    cell.oracle_seconds && duration(cell.oracle_seconds),
    ratioText(cell.binary_seconds, cell.oracle_seconds),
  ];
  return (
    pairs.length &&
    h("div.figures.speed", table(["Benchmark", "binary", "oracle", "the binary takes"], pairs, row, { name: "speed" }))
  );
}

function cacheView(name, found, field) {
  const asked = found.filter((cell) => cell[field]);
  if (!asked.length) return null;
  const hits = sum(asked, (cell) => cell[field] === "hit");
  function content() {
    const uses = [...grouped(asked, (cell) => cell[field])].sort((a, b) => b[1].length - a[1].length);
    return table(["Hit, or why not", "Cells"], uses, ([use, group]) => [use, figure(group.length)], { name });
  }
  return folded(`${name}: ${counted(hits, "hit")} in ${counted(asked.length, "cell")}`, content, { name });
}

function showTime(found) {
  const timed = found.filter((cell) => cell.seconds);
  byId("time").hidden = !timed.length;
  if (!timed.length) return;
  const partOf = (cell) => (onScoreboard(cell) ? cell.mode : cell.suite);
  const suites = [...grouped(timed, (cell) => `${cell.lane} · ${cell.target} · ${partOf(cell)}`)]
    .map(([name, group]) => ({ name, phases: phasesOf(group) }))
    .sort((a, b) => sum(b.phases, Number) - sum(a.phases, Number));
  const slowest = () =>
    timeTable(
      "Cell",
      timed.sort((a, b) => b.seconds - a.seconds),
      linkTo,
      (cell) => phasesOf([cell]),
    );
  fill(
    byId("time").lastElementChild,
    speedView(timed),
    h(
      "p.quiet",
      "Times are summed over cells, which run in parallel. “Other” is copying files, reruns, the oracle's builds and comparing.",
    ),
    timeTable(
      hasScoreboard ? "Engine" : "Suite",
      suites,
      (suite) => suite.name,
      (suite) => suite.phases,
    ),
    h(
      "div.groups",
      folded("The slowest cells", slowest, { name: "slowest" }),
      cacheView("Build cache", found, "build_cache"),
      cacheView("Oracle cache", found, "oracle_cache"),
    ),
  );
}
