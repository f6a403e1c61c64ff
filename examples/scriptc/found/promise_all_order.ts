try { Promise.all([Promise.resolve(0)]).then(() => console.log("promise.all", 0)); Promise.resolve(2).then(n => console.log("promise.all", n)); }
catch {}
