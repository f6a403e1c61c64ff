/*---
description: A reaction runs after the script.
flags: [async]
---*/
var step = 1;
Promise.resolve().then(() => assert.sameValue(step, 2)).then($DONE, $DONE);
step = 2;
