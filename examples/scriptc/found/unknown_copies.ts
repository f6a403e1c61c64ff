try { const a = { x: 0 }, u: unknown = a; (u as { x: number }).x = 3; console.log("object.unknown", a.x); }
catch {}
