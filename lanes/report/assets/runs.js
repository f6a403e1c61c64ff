// Each run's hosts, tools, packs, rules and notes.

const digestView = (digest) => digest && h("code.digest", digest);

function hostView(host) {
  const name = [host.kind, host.name].filter(Boolean).join(" ");
  const standIn = host.stand_in && `a stand-in for ${host.stand_in}`;
  const distribution = standIn ? host.distribution?.replace(`, ${standIn}`, "") : host.distribution;
  return [
    [name, distribution, host.os, host.arch, host.libc, host.lab && "in the lab"]
      .filter(Boolean)
      .join(", "),
    host.emulation && h("span.caveat", `emulated: ${host.emulation}`),
    standIn && !distribution?.includes(standIn) && h("span.caveat", standIn),
  ];
}

function mebibytes(bytes) {
  return bytes && `${Number((bytes / 2 ** 20).toFixed(2))} MiB`;
}

function toolView(tool) {
  const packs = (tool.packs ?? []).map((pack) =>
    h("div", `pack ${pack.name} ${pack.version}`, pack.credit && h("span.quiet", ` ${pack.credit}`)),
  );
  const identity = () =>
    facts({
      Command: h("code", shellWords(tool.command)),
      Version: tool.version,
      Digest: digestView(tool.digest),
      Executable: digestView(tool.executable),
      Inputs: digestView(tool.inputs),
      Packs: tool.packs?.map((pack) => h("div", `${pack.name} `, digestView(pack.digest))),
    });
  const version = tool.version?.split("\n")[0] || h("code", shellWords(tool.command));
  const pin = tool.pin && h("span.quiet", `pinned to ${tool.pin}`);
  const native = tool.native && h("span.caveat", "native: not run on the target");
  return [folded([version, pin, native], identity), packs];
}

function targetView(target) {
  const tools = [...grouped(target.tools ?? [], (tool) => tool.role)].map(([role, all]) => [
    role,
    all.map(toolView),
  ]);
  return facts({
    Host: target.host ? hostView(target.host) : "none: build only",
    [target.host?.kind === "local" ? "Launcher" : "Image"]: digestView(target.host?.image_id),
    "Stack limit": mebibytes(target.host?.stack_limit),
    "Memory limit": mebibytes(target.host?.memory_limit),
    ...Object.fromEntries(tools),
    "Compiler digest": digestView(target.compiler),
  });
}

/** The lane, and the part of it that the run covered. */
function runTitle({ options, targets }) {
  const triples = targets?.map((target) => target.triple) ?? options.targets;
  const named = (noun, names) => names?.length && `${noun}${names.length > 1 ? "s" : ""} ${some(names, 3)}`;
  return [
    `Lane ${options.lane}${triples?.length ? ` on ${some(triples, 3)}` : ""}`,
    named("mode", options.modes),
    named("suite", options.suites),
    options.shard && `shard ${options.shard.join("/")}`,
  ]
    .filter(Boolean)
    .join(", ");
}

/** Runs that would have the same title are numbered. */
function runTitles() {
  const titles = new Map();
  for (const [title, runs] of grouped(data.runs, runTitle))
    runs.forEach((run, index) => titles.set(run, title + (runs[1] ? `, run ${index + 1} of ${runs.length}` : "")));
  return titles;
}

function runView(run, title) {
  const { lane, ...options } = run.options;
  const lines = (texts) => texts?.map((text) => h("div", text));
  const troubled = run.interrupted || run.problems;
  const summary = [
    h("b", title),
    troubled && h("span.badge.broken", run.interrupted ? "! interrupted" : "! incomplete"),
    h(
      "span.quiet",
      `${counted(run.cells ?? 0, "cell")} in ${duration(run.seconds ?? 0)}, from ${run.started}`,
    ),
  ];
  const content = () => [
    facts({
      Problems: lines(run.problems),
      Notes: lines(run.notes),
      Run: `${run.id}, by Crosslane ${run.crosslane}`,
      Project: run.project,
      Options: Object.entries(options)
        .map(([name, value]) => `${name} = ${JSON.stringify(value)}`)
        .join(", "),
      Parameters: run.params && lines(Object.entries(run.params).map((pair) => pair.join(" = "))),
      Corpus: digestView(run.corpus),
      Settings: digestView(run.settings),
      Normalization: run.rules?.map((rule) =>
        h("div", h("code", rule.name), ` in ${rule.suite}: ${rule.reason}`),
      ),
    }),
    run.targets?.map((target) =>
      run.targets.length > 2
        ? folded(h("b", target.triple), () => targetView(target), { name: `${title} ${target.triple}` })
        : [h("h4", target.triple), targetView(target)],
    ),
  ];
  return folded(summary, content, { open: data.runs.length <= 2, name: title });
}

function showRuns() {
  byId("runs").hidden = !data.runs.length;
  const titles = runTitles();
  const views = data.runs.map((run) => runView(run, titles.get(run)));
  fill(byId("runs").lastElementChild, h("div.groups", views));
}
