/*---
description: Sloppy code has the with statement.
flags: [noStrict]
---*/
with ({ found: 1 }) assert.sameValue(found, 1);
