interface Options {
  jobs: number;
  mode?: string;
}
function show({ jobs, mode = "default" }: Options, ...rest: number[]): void {
  console.log(jobs, mode, rest.length);
}
const base: Options = { jobs: 2 };
show(base);
show({ ...base, mode: "dev" }, 1, 2);
const numbers = [1, 2, 3, 4];
const [head, , ...tail] = numbers;
console.log(head, tail.join("+"), base.mode?.length ?? -1);
