// Keeps the chosen cell, the search and the filters in the page's address, and reads them back.

const CELL_FIELDS = ["case", "lane", "target", "mode", "suite"];

/** The cells that have each of these values. There is one at most, unless a field is left out or a cell repeats. */
function cellsNamed(name) {
  const given = CELL_FIELDS.filter((field) => name[field] !== undefined);
  return cells.filter((cell) => given.every((field) => cell[field] === name[field]));
}

/** The suite and `nth` are there only where the other four fields fit several cells. */
function nameOf(row, column) {
  const { lane, target, mode } = matrix.columns[column];
  const suite = row.ambiguous ? row.suite : undefined;
  return { case: row.name, lane, target, mode, suite, nth: row.nth > 1 ? row.nth : undefined };
}

function addressOf(name) {
  const pairs = [
    ...Object.entries(name ?? {}).filter(([, value]) => value !== undefined),
    ...(filters.query ? [["search", filters.query]] : []),
    ...Object.keys(FACETS).flatMap((facet) => [...filters[facet]].map((value) => [facet, value])),
  ];
  return `#${String(new URLSearchParams(pairs)).replaceAll("%2F", "/")}`;
}

/** Sets the filters. Returns the cell that the address names, or else in words what it asks for, if anything. */
function readAddress(hash) {
  const given = new URLSearchParams(hash.slice(1));
  filters.query = given.get("search") ?? "";
  for (const facet of Object.keys(FACETS)) filters[facet] = new Set(given.getAll(facet));
  const name = Object.fromEntries([...given].filter(([field]) => CELL_FIELDS.includes(field)));
  if (!Object.keys(name).length) return {};
  const nth = Number(given.get("nth") ?? 1);
  return { cell: worstOf(cellsNamed(name).filter((cell) => cell.row.nth === nth)), asked: nameText(name) };
}

function nameText(name) {
  const fields = CELL_FIELDS.filter((field) => name[field] !== undefined);
  return `with ${fields.map((field) => `${field} ${oneLine(name[field])}`).join(", ")}`;
}

const recording = { series: null, keyHeld: false, pending: false };

/**
 * Adds an entry to the browser's history. The changes of one `series`, such as the letters of a search, share one.
 * While a key repeats, the address waits for its release: browsers limit how often a page may change it.
 */
function recordAddress(series = null, name = chosenName()) {
  const continued = series !== null && series === recording.series;
  recording.pending = continued && recording.keyHeld;
  const address = addressOf(name);
  if (recording.pending || address === location.hash) return;
  history[continued ? "replaceState" : "pushState"](historyState(), "", address);
  recording.series = series;
}

function watchHeldKeys() {
  addEventListener("keydown", (event) => (recording.keyHeld = event.repeat), { capture: true });
  addEventListener("keyup", () => {
    recording.keyHeld = false;
    if (recording.pending) recordAddress(recording.series);
  });
}
