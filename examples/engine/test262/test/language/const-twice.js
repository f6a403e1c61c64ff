/*---
description: A constant is declared once.
negative:
  phase: parse
  type: SyntaxError
---*/
$DONOTEVALUATE();
const one = 1, one = 2;
