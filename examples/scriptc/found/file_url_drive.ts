try { console.log("url.href", new URL("file:/C|/a").href); } catch {}
