// Puts the page together, and keeps every section to the cells that the search and the filters leave.

const LISTED = 12;
const OPEN_LISTINGS = 2;

function refresh() {
  const matches = matching(filters.query, filters.verdicts);
  const found = filters.partial ? matches.filter((cell) => failsOnSome(cell.row)) : matches;
  if (byId("search").value !== filters.query) byId("search").value = filters.query;
  showFilters();
  showMatrix(found);
  showFailures(found);
  showTime(found);
  const sections = [...document.querySelectorAll("main > section:not([hidden])")];
  fill(
    document.querySelector("nav"),
    sections.map((section) => h("a", { href: `#${section.id}` }, section.ariaLabel)),
  );
}

function showFilters() {
  for (const button of byId("verdicts").children) button.ariaPressed = filters.verdicts.has(button.value);
  byId("partial").ariaPressed = filters.partial;
}

function makeFilters(rows) {
  const changing = (change) => () => {
    change();
    refresh();
    recordAddress();
  };
  const counts = [...verdictCounts].sort(([a], [b]) => rankOf(a) - rankOf(b));
  const buttons = counts.map(([verdict, count]) => {
    const click = changing(() => filters.verdicts.delete(verdict) || filters.verdicts.add(verdict));
    const label = [h("span", `${glyphOf(verdict)} ${verdict}`), " ", h("b", figure(count))];
    return h(`button.${toneOf(verdict)}`, { value: verdict, click }, label);
  });
  fill(byId("verdicts"), buttons);
  const partial = rows.filter(failsOnSome).length;
  byId("partial").hidden = !partial;
  byId("partial").append(" ", h("b", figure(partial)));
  byId("partial").addEventListener(
    "click",
    changing(() => (filters.partial = !filters.partial)),
  );
}

/** A headline's tables. Only the first are open, so that the matrix stays near. */
function listingView({ title, columns, rows }, index) {
  const summary = [h("b", title), h("span.quiet", rows.length ? counted(rows.length, "row") : "none")];
  const content = () => rows.length && table(columns, rows, (row) => row, LISTED);
  return folded(summary, content, index < OPEN_LISTINGS && rows.length > 0);
}

/** They are markup, and all show where scripts do not run. */
function pageObjections() {
  const list = byId("objections");
  const items = [...list.children];
  list.after(paged(fill(list), items, (item) => item, LISTED));
}

/** Shows what the address holds. Returns whether it asks for a cell. */
function follow() {
  const { cell, asked } = readAddress(location.hash);
  // A filter that this report has no button for could not be turned off.
  filters.verdicts = new Set([...filters.verdicts].filter((verdict) => verdictCounts.has(verdict)));
  filters.partial &&= !byId("partial").hidden;
  recording.series = null;
  matrix.row = -1;
  refresh();
  if (cell && !matrix.rows.includes(cell.row)) {
    readAddress("");
    refresh();
  }
  if (asked) choose(cell);
  if (cell) history.replaceState(null, "", addressOf(chosenName()));
  else if (asked) showNoCell(asked);
  return Boolean(asked);
}

/** A link to a section leaves the address as it is, and one to a cell goes to its details. */
function onLinkClick(event) {
  const href = event.target.closest("a[href^='#']")?.getAttribute("href");
  if (!href || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const section = byId(href.slice(1));
  if (section) {
    section.focus({ preventScroll: true });
    return section.scrollIntoView();
  }
  choose(readAddress(href).cell);
  recordAddress();
  byId("detail").focus();
}

function onKey(event) {
  if (event.key === "Escape") {
    event.preventDefault(); // a search field would erase its text
    matrix.element.focus();
  }
  if (event.key === "/" && event.target !== byId("search") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byId("search").select();
    byId("search").focus();
  }
}

function listen() {
  byId("search").addEventListener("input", () => {
    filters.query = byId("search").value;
    refresh();
    recordAddress("search");
  });
  matrix.element.addEventListener("scroll", drawRows);
  matrix.element.addEventListener("keydown", onMatrixKey);
  addEventListener("resize", () => {
    layOut();
    drawRows();
  });
  addEventListener("hashchange", follow);
  addEventListener("click", onLinkClick);
  addEventListener("keydown", onKey);
  watchHeldKeys();
}

document.querySelector("main").hidden = false;
pageObjections();
fill(byId("listings"), data.listings.map(listingView));
byId("cases").hidden = !cells.length;
byId("letters").hidden = !hasLetters;
makeFilters(arrange());
fill(byId("problems"), problemsText(cells));
showRuns();
layOut();
listen();
byId("unscripted").remove();
if (follow()) byId("detail").focus();
