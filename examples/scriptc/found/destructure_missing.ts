try { const s: string[] = ["01"], [a, b] = s; console.log("destructure.missing", a, b); }
catch {
  console.log("destructure.missing", "throws");
}
