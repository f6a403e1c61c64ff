#!engine
/*---
description: A hashbang may start a file.
flags: [raw]
features: [hashbang]
---*/
if (typeof assert !== "undefined") throw new Error("a raw test gets no harness");
