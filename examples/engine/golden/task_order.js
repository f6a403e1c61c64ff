setTimeout(() => console.log("timer"));
queueMicrotask(() => console.log("microtask"));
console.log("script");
