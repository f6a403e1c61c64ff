/*---
description: A detached buffer has no bytes.
includes: [detach.js]
features: [ArrayBuffer]
---*/
var buffer = new ArrayBuffer(8);
detach(buffer);
assert.sameValue(buffer.byteLength, 0);
