try { Promise.resolve(0).then(() => Promise.resolve(0)).then(n => console.log("promise.order", 0)); Promise.resolve(3).then(n => n).then(n => n).then(n => console.log("promise.order", n)); }
catch {}
