class LimitError extends Error {
  limit: number;
  constructor(limit: number) {
    super(`over ${limit}`);
    this.limit = limit;
  }
}
function check(value: number): string {
  try {
    if (value > 2) throw new LimitError(2);
    if (value < 0) throw new RangeError("negative");
    return "fine";
  } finally {
    console.log("checked", value);
  }
}
for (const value of [1, 3, -1]) {
  try {
    console.log(check(value));
  } catch (error) {
    if (error instanceof LimitError) console.log(error.message, error.limit);
    else if (error instanceof Error) console.log(error.name, error.message);
  }
}
