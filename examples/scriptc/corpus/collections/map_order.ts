// A Map keeps the order of insertion, and an update does not move a key.
const counts = new Map<string, number>();
for (const word of "ship run ship build run ship".split(" ")) counts.set(word, (counts.get(word) ?? 0) + 1);
counts.delete("run");
counts.set("run", 0);
for (const [word, count] of counts) console.log(word, count);
console.log(counts.size, counts.has("judge"));
