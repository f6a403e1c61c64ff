// The buttons that narrow the page. Each counts what the search and the other kinds of button leave.

/** By its name in the address: where the buttons stand, and the value that an item has. */
const FACETS = {
  verdict: { id: "verdicts", valueOf: (cell) => cell.verdict },
  fails: { id: "scopes", valueOf: (cell) => failsOnSome(cell.row) && "some" },
  on: { id: "targets", valueOf: (cell) => cell.target },
  measure: { id: "measures", valueOf: (line) => line.measure },
  answer: { id: "answers", valueOf: (line) => line.answer },
};
const CELL_FACETS = ["verdict", "fails", "on"];
const FIGURE_FACETS = ["measure", "answer"];
const filters = { query: "", ...Object.fromEntries(Object.keys(FACETS).map((name) => [name, new Set()])) };

const buttonsOf = (name) => [...byId(FACETS[name].id).children];
const fits = (item, name) => !filters[name].size || filters[name].has(FACETS[name].valueOf(item));

function narrowed(items, names) {
  const active = names.filter((name) => filters[name].size);
  return active.length ? items.filter((item) => active.every((name) => fits(item, name))) : items;
}

function toggleFilter(name, value) {
  if (!filters[name].delete(value)) filters[name].add(value);
  refresh();
  recordAddress();
}

function filterButton(name, value, label, tone = "") {
  const click = () => toggleFilter(name, value);
  const button = h(tone ? `button.${tone}` : "button", { click }, h("span", label), " ", h("b"));
  button.value = value; // as it is: an attribute would be escaped
  return button;
}

function makeFilters(rows) {
  const verdicts = [...verdictCounts.keys()].sort((a, b) => rankOf(a) - rankOf(b));
  const targets = data.columns.target[0];
  const partial = filterButton("fails", "some", "Fails on only some targets");
  partial.id = "partial";
  const buttons = {
    verdict: verdicts.map((one) => filterButton("verdict", one, `${glyphOf(one)} ${one}`, toneOf(one))),
    fails: rows.some(failsOnSome) && partial,
    on: targets.length > 1 && targets.map((target) => filterButton("on", target, target)),
    measure: measures.map((measure) => filterButton("measure", measure, measure)),
    answer: answers.map((answer) => filterButton("answer", answer, answer)),
  };
  for (const [name, { id }] of Object.entries(FACETS)) fill(byId(id), buttons[name]);
}

/** A filter that this report has no button for could not be turned off. */
function dropUnknownFilters() {
  for (const name of Object.keys(FACETS)) {
    const known = buttonsOf(name).map((button) => button.value);
    filters[name] = new Set([...filters[name]].filter((value) => known.includes(value)));
  }
}

/** Brings the buttons of these facets up to date. Returns the items that they leave. */
function applyFilters(items, names) {
  for (const name of names.filter((one) => buttonsOf(one).length)) {
    const others = names.filter((other) => other !== name);
    const groups = grouped(narrowed(items, others), FACETS[name].valueOf);
    for (const button of buttonsOf(name)) {
      const group = groups.get(button.value) ?? [];
      const count = name === "fails" ? distinct(group, (cell) => cell.row).length : group.length;
      button.ariaPressed = filters[name].has(button.value);
      button.classList.toggle("empty", !count);
      fill(button.lastElementChild, figure(count));
    }
  }
  return narrowed(items, names);
}
