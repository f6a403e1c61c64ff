// Cases by target and mode, the worst first. Only the rows in sight exist as elements.

const SPARE_ROWS = 8;

const matrix = {
  element: byId("matrix"),
  head: null,
  body: null,
  columns: [], // the first cell of each
  targets: [], // the same, grouped by lane and target
  rows: [], // those that the filters leave
  row: -1, // of the chosen cell, or -1 where there is none
  column: 0,
  rowHeight: 0,
  longestName: "",
  scoped: false, // whether rows say on how many targets they fail
};
const chosenCell = () => matrix.rows[matrix.row]?.cells[matrix.column];
const chosenName = () => matrix.rows[matrix.row] && nameOf(matrix.rows[matrix.row], matrix.column);

/** Gives each cell its row and column, once. Returns every row. */
function arrange() {
  const targets = grouped(cells, (cell) => `${cell.lane}\0${cell.target}`);
  const modes = [...targets.values()].map((group) => [...grouped(group, (cell) => cell.mode).values()]);
  const rows = new Map();
  modes.flat().forEach((column, index) => {
    for (const cell of column) {
      let nth = 1; // a cell that is there twice hides neither result
      const key = () => `${cell.suite}\0${cell.case}\0${nth}`;
      while (rows.get(key())?.cells[index]) nth++;
      if (!rows.has(key()))
        rows.set(key(), { number: rows.size, name: cell.case, suite: cell.suite, nth, cells: [] });
      cell.row = rows.get(key());
      cell.column = index;
      cell.row.cells[index] = cell;
    }
  });
  matrix.targets = modes.map((own) => own.map((column) => column[0]));
  matrix.columns = matrix.targets.flat();
  for (const [first] of matrix.targets) first.opensTarget = true;
  const severalTargets = data.columns.target[0].length > 1;
  for (const namesakes of grouped(rows.values(), (row) => row.name).values()) {
    for (const row of namesakes) {
      row.ambiguous = namesakes.some((other) => other.suite !== row.suite);
      row.scope = severalTargets ? scopeOf(row) : null;
      matrix.scoped ||= Boolean(row.scope);
      if (row.name.length > matrix.longestName.length) matrix.longestName = row.name;
    }
  }
  matrix.head = headView();
  matrix.body = h("div.body", { role: "rowgroup" });
  fill(matrix.element, matrix.head, matrix.body);
  return [...rows.values()];
}

/** The targets on which a case fails, and the others on which it passes. A skip or a broken host is neither. */
function scopeOf(row) {
  if (!row.cells.some((cell) => cell.tone === "failed")) return null;
  const targets = (tone) => new Set(row.cells.filter((cell) => cell.tone === tone).map((cell) => cell.target));
  const failing = targets("failed");
  return { failing: [...failing], passing: [...targets("fine")].filter((target) => !failing.has(target)) };
}

const failsOnSome = (row) => row.scope?.passing.length > 0;

/** Shows the rows that have one of these cells. Their other cells stay, faded, for comparison. */
function showMatrix(found) {
  const before = chosenCell();
  const worst = new Map();
  for (const cell of cells) cell.found = false;
  for (const cell of found) {
    cell.found = true;
    if (!worst.has(cell.row) || cell.rank < worst.get(cell.row).rank) worst.set(cell.row, cell);
  }
  const leads = [...worst.values()].sort(
    (a, b) => a.rank - b.rank || failsOnSome(b.row) - failsOnSome(a.row) || a.row.number - b.row.number,
  );
  matrix.rows = leads.map((cell) => cell.row);
  matrix.element.ariaRowCount = leads.length + 2;
  matrix.body.style.height = `calc(${leads.length} * var(--row))`;
  const of = found.length < cells.length ? `${figure(found.length)} of ` : "";
  fill(
    byId("shown"),
    found.length || !cells.length
      ? `${of}${counted(cells.length, "cell")} in ${counted(leads.length, "case")}.`
      : "No cell matches.",
  );
  choose(of && before?.found ? before : leads[0]);
}

function choose(cell) {
  if (cell) return moveTo(matrix.rows.indexOf(cell.row), cell.column);
  matrix.row = -1;
  drawChoice();
}

function moveTo(row, column) {
  const { element, head, rowHeight } = matrix;
  matrix.row = Math.max(0, Math.min(row, matrix.rows.length - 1));
  matrix.column = Math.max(0, Math.min(column, matrix.columns.length - 1));
  const top = matrix.row * rowHeight;
  element.scrollTop = Math.min(
    top,
    Math.max(element.scrollTop, top + rowHeight + head.offsetHeight - element.clientHeight),
  );
  drawChoice();
}

function drawChoice() {
  const { element, head } = matrix;
  drawRows();
  const chosen = byId("chosen");
  if (chosen) {
    element.scrollLeft = Math.min(
      chosen.offsetLeft - head.querySelector(".label").offsetWidth,
      Math.max(element.scrollLeft, chosen.offsetLeft + chosen.offsetWidth - element.clientWidth),
    );
    element.setAttribute("aria-activedescendant", "chosen");
  } else element.removeAttribute("aria-activedescendant");
  head.querySelectorAll(".target").forEach((heading, index) => {
    const own = matrix.targets[index].includes(matrix.columns[matrix.column]);
    heading.classList.toggle("current", Boolean(chosen) && own && matrix.targets.length > 2);
    heading.classList.toggle("faded", !fits(matrix.targets[index][0], "on"));
  });
  if (chosen && !chosenCell()) showNoCell(nameText(chosenName()));
  else showDetail(chosenCell());
}

function drawRows() {
  const { element, rowHeight } = matrix;
  const first = Math.max(0, Math.floor(element.scrollTop / rowHeight) - SPARE_ROWS);
  const count = Math.ceil(innerHeight / rowHeight) + 2 * SPARE_ROWS;
  fill(
    matrix.body,
    matrix.rows.slice(first, first + count).map((row, index) => rowView(row, first + index)),
  );
  // Phones draw no scroll bars.
  const hidden = [
    element.scrollHeight > element.clientHeight + 1 && "cases",
    element.scrollWidth > element.clientWidth + 1 && "columns",
  ].filter(Boolean);
  fill(byId("beyond"), hidden.length > 0 && `Scroll the matrix for more ${hidden.join(" and ")}.`);
}

/** On a phone the details are out of sight. Back returns to the matrix. */
function afterClick() {
  recordAddress();
  if (matrix.element.classList.contains("narrow")) goToDetail();
}

function rowView(row, index) {
  const name = oneLine(row.name);
  const slash = name.split("#")[0].lastIndexOf("/") + 1;
  function chooseWorst() {
    // Of two that are as bad, the one that the search found.
    const own = row.cells.filter(Boolean);
    choose(worstOf([...own.filter((cell) => cell.found), ...own]));
    afterClick();
  }
  return h(
    "div.row",
    { role: "row", "aria-rowindex": index + 3, style: { top: `${index * matrix.rowHeight}px` } },
    h(
      "div.label",
      { role: "rowheader", title: name, click: chooseWorst },
      h("div.case", h("span.quiet", name.slice(0, slash)), h("span", name.slice(slash))),
      row.ambiguous && h("span.suite.quiet", row.suite),
      row.scope && scopeView(row),
    ),
    matrix.columns.map((_, column) => cellView(row.cells[column], index, column)),
  );
}

function scopeView(row) {
  const { failing, passing } = row.scope;
  const count = `${failing.length} of ${failing.length + passing.length}`;
  const title = `Fails on ${count} targets: ${failing.join(", ")}`;
  return h(`span.scope${failsOnSome(row) ? ".some" : ""}`, { title, role: "img", "aria-label": title }, count);
}

function cellView(cell, row, column) {
  function click() {
    moveTo(row, column);
    afterClick();
  }
  const attributes = { role: "gridcell", click };
  const first = matrix.columns[column].opensTarget ? ".first" : "";
  if (row === matrix.row && column === matrix.column)
    Object.assign(attributes, { id: "chosen", "aria-selected": true });
  if (!cell) return h(`div.cell${first}`, { ...attributes, "aria-label": "not planned" });
  const letter = letterOf(cell);
  const label = [cell.verdict, letter && `output ${letter}`, placeOf(cell)].filter(Boolean).join(", ");
  return h(
    `div.cell.${cell.tone}${first}${cell.found ? "" : ".faded"}`,
    { ...attributes, title: label, "aria-label": label },
    glyphOf(cell.verdict),
    h("span.word", cell.verdict),
    letter && h("b", letter),
  );
}

/** On a scoreboard, the engines that did the same with a case get the same letter, unless all did. */
function letterOf(cell) {
  const outputs = [...new Set(cell.row.cells.map((other) => other.output).filter(Boolean))];
  if (outputs.length < 2 || !cell.output) return "";
  const index = outputs.indexOf(cell.output);
  return String.fromCharCode(65 + (index % 26)) + (Math.floor(index / 26) || "");
}

function onMatrixKey(event) {
  const { row, column } = matrix;
  const page = Math.floor((matrix.element.clientHeight - matrix.head.offsetHeight) / matrix.rowHeight);
  const goal = {
    ArrowUp: [row - 1, column],
    ArrowDown: [row + 1, column],
    ArrowLeft: [row, column - 1],
    ArrowRight: [row, column + 1],
    PageUp: [row - page, column],
    PageDown: [row + page, column],
    Home: [0, column],
    End: [Infinity, column],
  }[event.key];
  if (event.altKey || event.metaKey) return;
  if (event.key === "Enter") goToDetail();
  if (!goal) return;
  event.preventDefault();
  moveTo(...goal);
  recordAddress("keys");
}
