"""Writes the program that `bench.builds` times: main.ts, and 16 modules of 16 functions.

Usage: generate.py FOLDER EDIT. Only module07.ts depends on EDIT.
"""

import sys
from pathlib import Path

folder, edit = Path(sys.argv[1]), int(sys.argv[2])
imports, calls = [], []
for module in range(16):
    names, text = [f"mix{module}_{number}" for number in range(16)], ""
    for number, name in enumerate(names):
        salt = module * 16 + number + edit * (module == 7)
        text += f"""export function {name}(seed: number): number {{
  let value = seed;
  for (let round = 0; round < {number + 2}; round++) {{
    value = (value * (value % 2 === 0 ? 5 : 33) + {salt}) % 1000003;
  }}
  return value + {salt};
}}
"""
        calls.append(f"console.log({name}({number}));\n")
    (folder / f"module{module:02}.ts").write_text(text)
    imports.append(f'import {{ {", ".join(names)} }} from "./module{module:02}.ts";\n')
(folder / "main.ts").write_text("".join(imports + calls))
(folder / "package.json").write_text('{ "type": "module" }\n')
