/*---
description: An import follows its export.
flags: [module]
---*/
import { count, step } from "./counter_FIXTURE.js";
step();
assert.sameValue(count, 1);
