/*---
flags: [noStrict]
---*/
run echo Test262:Finished
