// Builds the page's elements. A string only ever becomes a text node, with nothing in it invisible.

const UNSEEN = /(?![ \n])[\p{C}\p{Z}]/gu;
const NAMED = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };
const PAGE = 25;

const byId = (id) => document.getElementById(id);
const hex = (number, width = 2) => number.toString(16).padStart(width, "0");
const figure = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${figure(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (items, valueOf) => items.reduce((total, item) => total + valueOf(item), 0);

function escapeOf(letter) {
  const code = letter.codePointAt(0);
  return NAMED[letter] ?? (code < 0x80 ? `\\x${hex(code)}` : `\\u{${hex(code)}}`);
}

const printable = (text) => text.replace(UNSEEN, escapeOf);
const oneLine = (text) => text.replaceAll("\n", "\\n");

/** `h("td.number", {title}, ...children)`. The attributes are optional, and empty children are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name === "style")
      Object.assign(element.style, value); // the policy forbids the attribute
    else if (typeof value === "function") element.addEventListener(name, value);
    else element.setAttribute(name, printable(String(value)));
  }
  return fill(element, children);
}

function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child) element.append(typeof child === "string" ? printable(child) : child);
  }
  return element;
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

function duration(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds && seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 60) return `${seconds.toFixed(seconds < 10 ? 2 : 1)} s`;
  const minutes = Math.floor(seconds / 60);
  return minutes < 60
    ? `${minutes} min ${Math.floor(seconds % 60)} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** Puts the first items into `holder`, and returns a button that adds more. With a `name`, they stay added. */
function paged(holder, items, render, { step = PAGE, name } = {}) {
  const lengthName = name && `length of ${name}`;
  function click() {
    add(step * 4);
    remember(lengthName, done);
  }
  const more = h("button.more", { click });
  let done = 0;
  function add(count) {
    if (items.length - done === count + 1) count += 1; // The last item takes no more room than the button.
    holder.append(...items.slice(done, (done += count)).map(render));
    more.hidden = done >= items.length;
    fill(more, !more.hidden && `Show more (${figure(items.length - done)} left)`);
  }
  add(Math.max(step, memory.get(lengthName) ?? 0));
  return more;
}

const isShort = (content) => typeof content === "string" && content.length <= 24;

function table(columns, items, cellsOf, paging = {}) {
  const body = h("tbody");
  const headings = columns.map((name) => h("th", { scope: "col" }, name));
  const labels = headings.map((heading) => heading.textContent); // for a phone, where a row is a list
  const more = paged(
    body,
    items,
    (item) =>
      h(
        "tr",
        cellsOf(item).map((cell, index) =>
          h(isShort(cell) ? "td.short" : "td", { "data-label": labels[index] }, [cell]),
        ),
      ),
    paging,
  );
  const kind = columns.length > 2 ? "div.table.wide" : "div.table";
  return [h(kind, h("table", h("thead", h("tr", headings)), body)), more];
}

/** A list of the labels that have a value. */
function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value && value.length !== 0);
  return (
    given.length > 0 &&
    h(
      "dl",
      given.map(([label, value]) => [h("dt", label), h("dd", [value])]),
    )
  );
}

/** A disclosure whose content is made when it first opens. With a `name`, it stays as the reader left it. */
function folded(summary, content, { open = false, name } = {}) {
  const details = h("details", h("summary", summary));
  const make = () => details.append(h("div", content()));
  details.open = memory.get(name) ?? open;
  if (details.open) make();
  else details.addEventListener("toggle", make, { once: true });
  details.addEventListener("toggle", () => {
    if (details.open !== (memory.get(name) ?? open)) remember(name, details.open);
  });
  return details;
}
