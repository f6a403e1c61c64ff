// @one-mode
// Node keeps half of a surrogate pair, 55357. scriptc 0.1.7 has U+FFFD, 65533, in its place.
console.log("string.padEnd", "".padEnd(1, "😀").charCodeAt(0));
console.log("json.parse", (JSON.parse('"\\ud83d"') as string).charCodeAt(0));
console.log("string.charAt", "😀".charAt(0).charCodeAt(0));
