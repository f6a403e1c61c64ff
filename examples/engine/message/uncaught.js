// Flags: --stack-trace-limit=1
function explode() {
  throw new RangeError("too far");
}
explode();
