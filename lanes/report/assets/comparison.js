// The section on a comparison with a base: changes of behaviour, then plots and sortable tables of the figures.

const FIRST_ROWS = 12;
const inWords = new Intl.Collator("en", { numeric: true }).compare;
const byNumber = (valueOf) => (a, b) => valueOf(b) - valueOf(a);
const byAmount = (side) => (a, b) => inWords(a.unit, b.unit) || b[side] - a[side];

/** `order` is that of the first click. A line that lacks what a column `needs` comes last either way. */
const FIGURE_COLUMNS = {
  name: {
    title: "Cell",
    order: (a, b) => inWords(a.case ?? "", b.case ?? "") || inWords(placeOf(a), placeOf(b)),
    view: subjectView,
  },
  measure: { title: "Measure", order: (a, b) => inWords(a.measure, b.measure), view: (line) => line.measure },
  base: { title: "Base", needs: "base", order: byAmount("base"), view: (line) => amountText(line.base, line.unit) },
  new: { title: "New", needs: "new", order: byAmount("new"), view: (line) => amountText(line.new, line.unit) },
  ratio: {
    title: "Ratio",
    needs: "ratio",
    order: byNumber((line) => line.ratio),
    view: (line) => line.ratio !== null && [h("b", ratioOf(line)), " ", h("span.quiet", intervalOf(line))],
  },
  interval: { view: intervalView },
  answer: { title: "Answer", order: worstFirst, view: answerView },
};

function subjectView(line) {
  if (line.cell) return linkTo(line.cell);
  if (line.part !== "mean") return [oneLine(line.case), " ", h("span.quiet", placeOf(line))];
  const run = comparedRuns.length > 1 && `, ${runTitles().get(line.run)}`;
  return [`${line.target} · ${line.mode} `, h("span.quiet", counted(line.cells, "cell"), run)];
}

function answerView(line) {
  const title = line.samples ? `${counted(line.samples, "pair")} of runs` : "";
  return [
    h(`span.badge.${line.tone}`, { title }, line.answer),
    line.emulated && [" ", h("span.caveat", "emulated: fails nothing")],
  ];
}

/** `order` is a column's name, with a `-` before it for the reverse. */
function sorted(lines, order) {
  const column = FIGURE_COLUMNS[order.replace("-", "")];
  const sign = order.startsWith("-") ? -1 : 1;
  const groups = grouped(lines, (line) => !column.needs || line[column.needs] != null);
  const ordered = (groups.get(true) ?? []).sort((a, b) => sign * column.order(a, b));
  return [...ordered, ...(groups.get(false) ?? [])];
}

/** `name` is that under which its order and its length are remembered. */
function figureTable(name, lines, columns) {
  const axis = axisFor(lines);
  const [body, more] = [h("tbody"), h("div")];
  const currentOrder = () => memory.get(`order of ${name}`) ?? "answer";
  const headings = Object.entries(columns).map(([key, { title }]) => {
    function click() {
      remember(`order of ${name}`, currentOrder() === key ? `-${key}` : key);
      draw();
    }
    if (!title) return h("th.interval", { scope: "col", "aria-label": "Interval" }, ticksView(axis, "left"));
    return h("th", { scope: "col", "data-column": key }, h("button", { click }, title));
  });
  const cellsOf = (line) =>
    Object.entries(columns).map(([key, { view }]) => h("td", { "data-column": key }, [view(line, axis)]));
  function draw() {
    const order = currentOrder();
    for (const heading of headings) {
      const key = heading.dataset.column;
      const ascends = ["name", "measure"].includes(key) === (order === key);
      heading.ariaSort = order.replace("-", "") !== key ? null : ascends ? "ascending" : "descending";
    }
    const rowView = (line) => h("tr", cellsOf(line));
    fill(more, paged(fill(body), sorted(lines, order), rowView, { step: FIRST_ROWS, name }));
  }
  draw();
  return [h("div.table.ratios", h("table", h("thead", h("tr", headings)), body)), more];
}

const changeBadge = (line) => h(`span.badge.${CHANGE_TONES[line.kind] ?? "failed"}`, line.kind);
const verdictView = (verdict) => (verdict ? badge(verdict) : "absent");
const verdictsView = (line) => [verdictView(line.before), " → ", verdictView(line.after)];

function changesView(lines) {
  if (!lines.length) {
    if (comparisonLines.some((line) => line.part === "change")) return h("p.quiet", "No change matches.");
    const isWhole = !comparedRuns.some((run) => run.interrupted || run.problems);
    return h("p.quiet", isWhole ? "No cell's behaviour changed." : "No change was seen, but the run is incomplete.");
  }
  const tally = [...grouped(lines, (line) => line.kind)].map(([kind, group]) => `${figure(group.length)} ${kind}`);
  const row = (line) => [changeBadge(line), subjectView(line), verdictsView(line)];
  return [
    h("p", tally.join(", ")),
    table(["Change", "Cell", "Base → new"], lines, row, { step: FIRST_ROWS, name: "changes" }),
  ];
}

/** In a cell's details. */
function comparedView(cell) {
  const parts = grouped(linesByCell.get(cell) ?? [], (line) => line.part);
  const { name, ...columns } = FIGURE_COLUMNS;
  return (
    parts.size > 0 && [
      h("h4", "Against the base"),
      parts.get("change")?.map((line) => h("p", changeBadge(line), " ", verdictsView(line))),
      parts.has("figure") && figureTable("a cell's figures", parts.get("figure"), columns),
    ]
  );
}

function introduceComparison() {
  byId("comparison").hidden = byId("cases-title").hidden = !comparedRuns.length;
  const tolerances = distinct(comparedRuns, (run) => `${figure(100 * run.comparison.tolerance)}%`);
  fill(byId("base"), distinct(comparedRuns, (run) => oneLine(run.comparison.base)).join(", "));
  fill(byId("tolerance"), tolerances.join(" or "));
  byId("measured").hidden = !measures.length;
  byId("unmeasured").hidden = measures.length > 0;
  // One slow case among thousands hardly moves a mean.
  const [mean, single] = ["mean", "figure"].map((part) => comparisonLines.find((line) => line.part === part));
  if (mean && single && single.rank < mean.rank) byId("each").after(byId("means"));
}

/** `searchedLines` are those that the search leaves. */
function showComparison(searchedLines) {
  if (!comparedRuns.length) return;
  const isKept = (line) =>
    line.cell ? CELL_FACETS.every((name) => fits(line.cell, name)) : fits(line, "on") && !filters.verdict.size;
  const parts = grouped(searchedLines.filter(isKept), (line) => line.part);
  const figures = applyFilters(parts.get("figure") ?? [], FIGURE_FACETS);
  const means = narrowed(parts.get("mean") ?? [], FIGURE_FACETS);
  const byMeasure = grouped(figures, (line) => line.measure);
  const meanColumns = { ...FIGURE_COLUMNS, name: { ...FIGURE_COLUMNS.name, title: "Target" } };
  fill(byId("changes"), changesView(parts.get("change") ?? []));
  fill(
    byId("plots"),
    measures.map((measure) => byMeasure.has(measure) && measureView(measure, byMeasure.get(measure))),
  );
  fill(
    byId("figures"),
    figures.length ? figureTable("figures", figures, FIGURE_COLUMNS) : h("p.quiet", "No figure matches."),
  );
  fill(
    byId("means"),
    means.length > 0 && [h("h4", "Geometric means of all measured cells"), figureTable("means", means, meanColumns)],
  );
}
