// @stderr: warning 2
process.stdout.write("no newline, ");
console.error("warning", 2);
console.log("then one");
