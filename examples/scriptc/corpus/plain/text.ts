var words = "one two three".split(" ");
console.log(words.join("+").toUpperCase(), words.length);
console.log("crosslane".slice(-4), "crosslane".indexOf("ss"), "  pad ".trim().length);
