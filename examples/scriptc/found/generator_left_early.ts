function* a() {
  try { yield 0; }
  finally { console.log("generator.leave", "end"); }
}
try { console.log("generator.leave", (() => {
  for (const n of a()) return 0;
})()); }
catch {}
