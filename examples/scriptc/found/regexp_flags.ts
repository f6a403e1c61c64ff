try { console.log("regexp.flags", /a/mig.flags, new RegExp("", "yg").flags); } catch {}
