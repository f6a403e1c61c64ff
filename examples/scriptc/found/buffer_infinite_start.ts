try { Buffer.from("").toString("utf8", Infinity); } catch {}
