/*---
description: A strict function gets no global this.
flags: [onlyStrict]
---*/
assert.sameValue((function () { return this; })(), undefined);
