// Cases by target and mode, the worst first. Only the rows in sight exist as elements.

const ROW_HEIGHT = 30;
const SPARE_ROWS = 8;
const MOST_WORDY_COLUMNS = 8;

const matrix = { element: byId("matrix"), head: null, body: null, columns: [], rows: [], row: 0, column: 0 };
const chosenCell = () => matrix.rows[matrix.row]?.cells[matrix.column];

/** Gives each cell its row and column, once. */
function arrange() {
  const targets = grouped(cells, (cell) => `${cell.lane}\0${cell.target}`);
  const modes = [...targets.values()].map((group) => [...grouped(group, (cell) => cell.mode).values()]);
  const columns = modes.flat();
  const rows = new Map();
  columns.forEach((column, index) => {
    for (const cell of column) {
      let key = `${cell.suite}\0${cell.case}`;
      while (rows.get(key)?.cells[index]) key += "\0"; // a cell that is there twice hides neither result
      if (!rows.has(key)) rows.set(key, { number: rows.size, name: cell.case, cells: [] });
      cell.row = rows.get(key);
      cell.column = index;
      cell.row.cells[index] = cell;
    }
  });
  matrix.columns = columns.map((column) => column[0]);
  matrix.element.classList.toggle("dense", columns.length > MOST_WORDY_COLUMNS);
  // A target with one mode needs room for its own name.
  const widths = modes.flatMap((own) => own.map(() => (own.length > 1 ? "var(--cell)" : "var(--lone)")));
  matrix.element.style.setProperty("--columns", widths.join(" "));
  matrix.element.style.setProperty("--width", widths.join(" + "));
  matrix.element.style.setProperty("--row", `${ROW_HEIGHT}px`);
  matrix.head = headView();
  matrix.body = h("div.body", { role: "rowgroup" });
  fill(matrix.element, matrix.head, matrix.body);
}

function headView() {
  const targets = [...grouped(matrix.columns, (cell) => `${cell.lane}\0${cell.target}`).values()].map(
    (modes) => {
      const { lane, target } = modes[0];
      const host = targetIn(runOf(modes[0]), modes[0])?.host;
      const about = [lane, host?.emulation && "emulated", host?.stand_in && "stand-in"]
        .filter(Boolean)
        .join(" · ");
      const attributes = {
        role: "columnheader",
        "aria-colspan": modes.length,
        style: { gridColumn: `span ${modes.length}` },
      };
      return h("div.target", attributes, h("b", target), h("span.quiet", about));
    },
  );
  const modes = matrix.columns.map((cell) =>
    h("div.mode", { role: "columnheader", title: cell.mode }, cell.mode),
  );
  return h(
    "div.head",
    { role: "rowgroup" },
    h("div.row", { role: "row" }, h("div.case", { role: "columnheader" }), targets),
    h("div.row", { role: "row" }, h("div.case", { role: "columnheader" }, "Case"), modes),
  );
}

/** Shows the rows that have one of these cells. Their other cells stay, faded, for comparison. */
function showMatrix(found) {
  const before = chosenCell();
  const worst = new Map();
  for (const cell of cells) cell.found = false;
  for (const cell of found) {
    cell.found = true;
    if (!worst.has(cell.row) || severity(cell.tone) < severity(worst.get(cell.row).tone))
      worst.set(cell.row, cell);
  }
  const leads = [...worst.values()].sort(
    (a, b) => severity(a.tone) - severity(b.tone) || a.row.number - b.row.number,
  );
  matrix.rows = leads.map((cell) => cell.row);
  matrix.element.ariaRowCount = leads.length + 2;
  matrix.body.style.height = `${leads.length * ROW_HEIGHT}px`;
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
  moveTo(cell ? matrix.rows.indexOf(cell.row) : 0, cell?.column ?? 0);
}

function moveTo(row, column) {
  const { element, head } = matrix;
  matrix.row = Math.max(0, Math.min(row, matrix.rows.length - 1));
  matrix.column = Math.max(0, Math.min(column, matrix.columns.length - 1));
  const top = matrix.row * ROW_HEIGHT;
  element.scrollTop = Math.min(
    top,
    Math.max(element.scrollTop, top + ROW_HEIGHT + head.offsetHeight - element.clientHeight),
  );
  drawRows();
  const chosen = byId("chosen");
  if (chosen) {
    const left = chosen.offsetLeft - chosen.parentNode.firstChild.offsetWidth;
    element.scrollLeft = Math.min(
      left,
      Math.max(element.scrollLeft, chosen.offsetLeft + chosen.offsetWidth - element.clientWidth),
    );
    element.setAttribute("aria-activedescendant", "chosen");
  }
  showDetail(chosenCell());
}

function drawRows() {
  const first = Math.max(0, Math.floor(matrix.element.scrollTop / ROW_HEIGHT) - SPARE_ROWS);
  const count = Math.ceil(innerHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
  fill(
    matrix.body,
    matrix.rows.slice(first, first + count).map((row, index) => rowView(row, first + index)),
  );
}

function rowView(row, index) {
  const name = oneLine(row.name);
  const slash = name.split("#")[0].lastIndexOf("/") + 1;
  const outputs = [...new Set(row.cells.map((cell) => cell.output).filter(Boolean))];
  return h(
    "div.row",
    { role: "row", "aria-rowindex": index + 3, style: { top: `${index * ROW_HEIGHT}px` } },
    h(
      "div.case",
      { role: "rowheader", title: name, click: () => moveTo(index, matrix.column) },
      h("span.quiet", name.slice(0, slash)),
      h("span", name.slice(slash)),
    ),
    matrix.columns.map((_, column) => cellView(row.cells[column], index, column, outputs)),
  );
}

function cellView(cell, row, column, outputs) {
  const attributes = { role: "gridcell", click: () => moveTo(row, column) };
  if (row === matrix.row && column === matrix.column)
    Object.assign(attributes, { id: "chosen", "aria-selected": true });
  if (!cell) return h("div.cell", { ...attributes, "aria-label": "not planned" });
  // On a scoreboard, engines that did the same get the same letter.
  const letter =
    outputs.length > 1 && cell.output && (outputs.indexOf(cell.output) + 10).toString(36).toUpperCase();
  return h(
    `div.cell.${cell.tone}${cell.found ? "" : ".faded"}`,
    { ...attributes, title: cell.verdict, "aria-label": `${cell.verdict}, ${placeOf(cell)}` },
    glyphOf(cell.verdict),
    h("span.word", cell.verdict),
    letter && h("b", letter),
  );
}

function onMatrixKey(event) {
  const { row, column } = matrix;
  const page = Math.floor((matrix.element.clientHeight - matrix.head.offsetHeight) / ROW_HEIGHT);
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
  if (event.key === "Enter") byId("detail").focus();
  if (!goal) return;
  event.preventDefault();
  moveTo(...goal);
}
