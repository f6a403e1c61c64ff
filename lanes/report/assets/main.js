// Puts the page together, and keeps every section to the cells that the search and the filters leave.

const LISTED = 12;
const OPEN_LISTINGS = 2;
const wanted = new Set();

function refresh() {
  const found = matching(byId("search").value, wanted);
  for (const button of byId("verdicts").children) button.ariaPressed = wanted.has(button.value);
  showMatrix(found);
  showFailures(found);
  showTime(found);
  const sections = [...document.querySelectorAll("main > section:not([hidden])")];
  fill(
    document.querySelector("nav"),
    sections.map((section) => h("a", { href: `#${section.id}` }, section.ariaLabel)),
  );
}

function showVerdicts() {
  const groups = [...grouped(cells, (cell) => cell.verdict)].sort(
    (a, b) => severity(a[1][0].tone) - severity(b[1][0].tone),
  );
  const buttons = groups.map(([verdict, group]) => {
    function toggle() {
      if (!wanted.delete(verdict)) wanted.add(verdict);
      refresh();
    }
    const label = [h("span", `${glyphOf(verdict)} ${verdict}`), " ", h("b", figure(group.length))];
    return h(`button.${toneOf(verdict)}`, { value: verdict, click: toggle }, label);
  });
  fill(byId("verdicts"), buttons);
}

/** A headline's tables. Only the first are open, so that the matrix stays near. */
function listingView({ title, columns, rows }, index) {
  const summary = [h("b", title), h("span.quiet", rows.length ? counted(rows.length, "row") : "none")];
  const content = () => rows.length && table(columns, rows, (row) => row, LISTED);
  return folded(summary, content, index < OPEN_LISTINGS && rows.length > 0);
}

/** Goes to the cell that an address such as `#cell-12` names. */
function follow(hash) {
  const cell = cells[/^#cell-(\d+)$/.exec(hash)?.[1]];
  if (!cell) return;
  if (!cell.found) {
    wanted.clear();
    byId("search").value = "";
    refresh();
  }
  choose(cell);
  byId("detail").focus();
}

function listen() {
  byId("search").addEventListener("input", refresh);
  matrix.element.addEventListener("scroll", drawRows);
  matrix.element.addEventListener("keydown", onMatrixKey);
  addEventListener("resize", drawRows);
  addEventListener("hashchange", () => follow(location.hash));
  addEventListener("click", ({ target }) => target.hash === location.hash && follow(target.hash));
  addEventListener("keydown", (event) => {
    if (event.target === byId("search")) return;
    if (event.key === "Escape") matrix.element.focus();
    if (event.key === "/") {
      event.preventDefault();
      byId("search").select();
      byId("search").focus();
    }
  });
}

document.querySelector("main").hidden = false;
fill(byId("listings"), data.listings.map(listingView));
byId("cases").hidden = !cells.length;
arrange();
showVerdicts();
showRuns();
refresh();
listen();
follow(location.hash);
byId("unscripted").remove();
