type Ending = { kind: "exit"; code: number } | { kind: "signal"; name: string } | { kind: "timeout" };

function describe(ending: Ending): string {
  switch (ending.kind) {
    case "exit":
      return ending.code === 0 ? "fine" : `exit ${ending.code}`;
    case "signal":
      return `killed by ${ending.name}`;
    default:
      return "too slow";
  }
}
const endings: Ending[] = [{ kind: "exit", code: 3 }, { kind: "signal", name: "SIGSEGV" }, { kind: "timeout" }];
for (const ending of endings) console.log(describe(ending));
