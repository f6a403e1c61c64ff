try { const o: { x?: number } = { x: undefined }; console.log("object.present", "x" in o, 1); }
catch {}
