// All that the report holds of one cell.

function endingText({ kind, code = 0, detail = "" }) {
  const number = { exit: code, exception: `0x${hex(code, 8).toUpperCase()}` }[kind];
  return [kind, number, detail].filter((part) => part !== undefined && part !== "").join(" ");
}

function sideView(name, side) {
  if (!side) return null;
  return h(
    "div",
    h("h4", name, side.ending && h("span.quiet", ` ${endingText(side.ending)}`)),
    streamView("stdout", side.stdout),
    streamView("stderr", side.stderr),
    streamView("the driver's stdout", side.driver),
    side.build && folded("Build command", () => h("pre", shellWords(side.build))),
  );
}

function commandView(command) {
  const code = h("code", command);
  async function copy() {
    getSelection().selectAllChildren(code); // all that can be done where the clipboard is closed to the page
    await navigator.clipboard?.writeText(command).then(
      () => fill(button, "Copied"),
      () => {},
    );
  }
  const button = h("button", { click: copy, "aria-label": "Copy the command to rerun this cell" }, "Copy");
  return h("div.command", h("span.quiet", "Rerun"), code, button);
}

const testedIn = (cell) => (runOf(cell)?.scoreboard ? cell.mode : "Binary");

function sideNames(cell) {
  if (["flaky", "oracle-unstable"].includes(cell.actual || cell.verdict)) return ["First run", "Later run"];
  return [cell.recorded ? "Recording" : cell.evidence.oracle ? "Oracle" : "Expected", testedIn(cell)];
}

function evidenceView(cell) {
  const { difference, sanitizer, votes, log, oracle, binary } = cell.evidence;
  const text = log || sanitizer?.text;
  const sides = () => h("div.sides", sideView("Oracle", oracle), sideView(testedIn(cell), binary));
  const raw = cell.normalized.length
    ? "Raw output of each side, before normalization"
    : "Output of each side";
  const voteCells = (vote) => [vote.engine, vote.family, vote.agrees_with, vote.note];
  return [
    difference && diffView(difference, sideNames(cell)),
    sanitizer && [
      h("h4", sanitizer.kind),
      h(
        "ol.frames",
        { start: 0 },
        sanitizer.frames.map((frame) => h("li", frame)),
      ),
    ],
    text && h("pre", { tabindex: 0 }, text),
    votes && table(["Engine", "Family", "Agrees with", "Note"], votes, voteCells),
    (oracle || binary) && folded(raw, sides, !difference && !text),
  ];
}

function rulesOf(run, cell) {
  return cell.normalized.map((name) => {
    const rule = run?.rules?.find((rule) => rule.suite === cell.suite && rule.name === name);
    return h("div", h("code", name), rule && ` ${rule.reason}`);
  });
}

function timesOf(cell) {
  const parts = {
    "in all": cell.seconds,
    build: cell.build_seconds,
    binary: cell.binary_seconds,
    oracle: cell.oracle_seconds,
  };
  const texts = Object.entries(parts).map(([name, seconds]) => seconds && `${name} ${duration(seconds)}`);
  return texts.filter(Boolean).join(" · ");
}

function showDetail(cell) {
  byId("detail").hidden = !cell;
  if (!cell) return;
  const run = runOf(cell);
  const host = targetIn(run, cell)?.host;
  const reason =
    cell.reason || (cell.verdict === "not-run" && "The run ended before this cell had a result.");
  fill(
    byId("detail"),
    h("h3", badge(cell.verdict), h("span.name", oneLine(cell.case)), h("span.quiet", placeOf(cell))),
    !statuses.has(cell.verdict) &&
      h("p", "This release does not know the verdict, and counts it as a failure."),
    reason && h("p.reason", reason),
    cell.evidence && evidenceView(cell),
    run && commandView(rerunCommand(run, cell)),
    facts({
      "Expected to fail": cell.expected,
      "Would be": cell.actual && badge(cell.actual),
      Signature: cell.signature && h("code", cell.signature),
      Symptom: cell.symptom,
      "Output digest": cell.output && h("code", cell.output),
      "Recorded by": cell.recorded,
      "Normalized by": rulesOf(run, cell),
      "Steps run": cell.steps.join(" → "),
      Suite: cell.suite,
      Host: host && hostView(host),
      Time: timesOf(cell),
      Trials: cell.trials > 1 && String(cell.trials),
      Box: cell.host,
      "Built but not shipped": cell.evidence?.unshipped?.join(", "),
      "Build cache": cell.build_cache,
      "Oracle cache": cell.oracle_cache,
    }),
  );
}
