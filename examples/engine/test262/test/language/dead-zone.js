/*---
description: A binding cannot be read before its declaration.
negative:
  phase: runtime
  type: ReferenceError
---*/
early;
let early;
