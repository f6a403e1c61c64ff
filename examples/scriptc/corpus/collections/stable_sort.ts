const jobs = ["e2", "a1", "d2", "b0", "c1", "f0"].map((text) => ({ name: text[0], rank: Number(text[1]) }));
jobs.sort((a, b) => a.rank - b.rank);
console.log(jobs.map((job) => job.name).join(""));
console.log(["b", "B", "a", "10", "9"].sort().join(" "));
