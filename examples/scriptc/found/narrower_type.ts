try { const a = { x: 20, y: 2 }, b: { x: number } = a; console.log("object.extra", JSON.stringify(b)); }
catch {}
