// @args: ["plain", "two words", "say \"hi\""]
// @env: GREETING=good day
for (const argument of process.argv.slice(2)) console.log(`[${argument}]`);
console.log(process.env.GREETING ?? "unset", process.env.NEVER_SET ?? "unset");
