// What the reader has opened or sorted, by name. It outlasts a redraw, and through the browser's history a reload.

const memory = new Map(history.state?.memory ?? []);
let memoryTimer = 0;

/** Every entry of the history that the page has shown has this state. One without it is a new link. */
const historyState = () => ({ memory: [...memory] });

function remember(name, value) {
  if (!name || memory.get(name) === value) return;
  memory.set(name, value);
  // Once for many changes: browsers limit how often a page may write to its history.
  clearTimeout(memoryTimer);
  memoryTimer = setTimeout(() => history.replaceState(historyState(), ""));
}
