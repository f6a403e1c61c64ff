"""Writes the program that `bench.builds` times: main.c, and 16 modules of 16 functions.

Usage: generate.py FOLDER EDIT. Only module07.c depends on EDIT.
"""

import sys
from pathlib import Path

folder, edit = Path(sys.argv[1]), int(sys.argv[2])
declarations, calls = [], []
for module in range(16):
    text = '#include "modules.h"\n'
    for number in range(16):
        name, salt = f"mix_{module}_{number}", module * 16 + number + edit * (module == 7)
        text += f"""
uint32_t {name}(uint32_t value) {{
    for (int round = 0; round < {number + 2}; round++)
        value = value % 2 ? value * 33 + {salt} : (value >> 3) + value * 5 + {salt};
    return value + {salt};
}}
"""
        declarations.append(f"uint32_t {name}(uint32_t value);\n")
        calls.append(f'    printf("%u\\n", (unsigned){name}({number}));\n')
    (folder / f"module{module:02}.c").write_text(text)
(folder / "modules.h").write_text(f"#include <stdint.h>\n\n{''.join(declarations)}")
(folder / "main.c").write_text(
    f'#include <stdio.h>\n\n#include "modules.h"\n\nint main(void) {{\n{"".join(calls)}}}\n'
)
(folder / "case.toml").write_text('sources = ["main.c", "module*.c"]\n')
