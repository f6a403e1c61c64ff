/*---
description: An import needs an export.
flags: [module]
negative:
  phase: resolution
  type: SyntaxError
---*/
$DONOTEVALUATE();
import { absent } from "./counter_FIXTURE.js";
