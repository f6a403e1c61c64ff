try { console.log("regexp.source", JSON.stringify(new RegExp("//a").source)); } catch {}
