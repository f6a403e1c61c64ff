// @one-mode
// Node ignores `true` when it removes a listener, and prints "called". scriptc 0.1.7 removes it.
function listener(): void { console.log("called"); }
const controller = new AbortController();
controller.signal.addEventListener("abort", listener, true);
controller.signal.removeEventListener("abort", listener, true);
controller.abort();
