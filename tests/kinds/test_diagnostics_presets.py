"""The presets `gcc-dg` and `go-errorcheck`, with real compilers on small cases in each style."""

from workspace import need_programs

from lanes.config.presets import load_preset

UNDECLARED = "int f(void) { return x; }"
WALL = '/* { dg-options "-Wall" } */\n'
UNUSED = "void g(void) { int y; }"
TWO = "int f(void) { return x + z; }"
REDEFINED = 'int a = 1; {}\nint a = 2; /* {{ dg-error "redefinition" }} */\n'
RUN = "/* { dg-do run } */\nvoid abort(void);\n"

DG = {
    "pass": {
        "compiles-by-default": "int g(void);\nint f(void) { return g(); }\n",
        "default-options": 'long long a; /* { dg-error "long long" } */\n',
        "own-options": '/* { dg-options "" } */\nlong long a;\n',
        "more-options": '/* { dg-additional-options "-DA=1" } */\nlong long a = A; /* { dg-error "" } */\n',
        "warning": WALL + UNUSED + r' /* { dg-warning "unused .* \\\[-Wunused-variable\\\]" } */' + "\n",
        "braces": WALL + UNUSED + r" /* { dg-warning {unused .* \[-W} } */" + "\n",
        "column": UNDECLARED + ' /* { dg-error "22:undeclared" } */\n',
        "one-for-two": TWO + ' /* { dg-error "undeclared" } */\n',
        "relative": UNDECLARED + '\n/* { dg-error "undeclared" "why" { target *-*-* } .-1 } */\n',
        "absolute": '/* { dg-error "undeclared" "" { target *-*-* } 2 } */\n' + UNDECLARED + "\n",
        "named": '/* { dg-error "undecl" "" { target *-*-* } it } */\n'
        + UNDECLARED
        + " /* { dg-line it } */\n",
        "note-pruned": REDEFINED.format(""),
        "message": REDEFINED.format('/* { dg-message "note: previous" } */'),
        "not-bogus": 'int a; /* { dg-bogus "anything" } */\n',
        "pruned": WALL + UNUSED + '\n/* { dg-prune-output "unused" } */\n',
        "runs": RUN + "int main(void) { return 0; }\n",
    },
    "diverged": {
        "excess": WALL + UNUSED + "\n",
        "absent": 'int a; /* { dg-error "" } */\n',
        "wrong-column": UNDECLARED + ' /* { dg-error "21:undeclared" } */\n',
        "wrong-level": WALL + UNUSED + ' /* { dg-error "unused" } */\n',
        "bogus-note": REDEFINED.format('/* { dg-bogus "previous" } */'),
        "second-note": REDEFINED.format('/* { dg-note "previous" } */')
        + REDEFINED.format("").replace("a =", "b ="),
        "does-not-link": "/* { dg-do link } */\nint g(void);\nint main(void) { return g(); }\n",
        "warns-and-runs": RUN + WALL + "int main(void) { int y; return 0; }\n",
        "exits-1": RUN + "int main(void) { return 1; }\n",
    },
    "crashed": {"aborts": RUN + "int main(void) { abort(); return 0; }\n"},
    "skipped": {
        "dg-final": 'int a; /* { dg-final { scan-assembler "b" } } */\n',
        "xfail": UNDECLARED + ' /* { dg-error "undeclared" "" { xfail *-*-* } } */\n',
        "{ -1 }": UNDECLARED + '\n/* { dg-error "undeclared" "" { target *-*-* } { -1 } } */\n',
        "lp64": '/* { dg-options "-O2" { target lp64 } } */\nint a;\n',
        "vax": "/* { dg-do compile { target vax-*-* } } */\nint a;\n",
        "dg-options": WALL + WALL + "int a;\n",
        "Tcl": UNDECLARED + ' /* { dg-error "und[e]clared" } */\n',
    },
}

CHECK = "// errorcheck\n\npackage p\n\n"
GO = {
    "pass": {
        "plain": CHECK + 'var a = b // ERROR "undefined: b"\n',
        "two": CHECK + 'var a, c = b, d // ERROR "undefined: b" "undefined: d"\n',
        "line": CHECK + 'var a int\nvar a int // GC_ERROR "redeclared.*\\n.*LINE-1"\n',
        "others": CHECK + 'var a = b // ERROR "undefined"\nvar c int // GCCGO_ERROR "x"\n//// ERROR "y"\n',
        "second_line": '// +build !aix\n// errorcheck -0 -m\n\npackage p\nfunc f() {} // ERROR "inline"\n',
        "flags": '// errorcheck -0 -m\n\npackage p\n\nfunc f() {} // ERROR "can inline f"\n',
    },
    "diverged": {
        "missing": CHECK + 'var a = 1 // ERROR "undefined"\n',
        "surplus": CHECK + 'var a, c = b, d // ERROR "undefined: b"\n',
        "wrong_line": CHECK + 'var a int\nvar a int // ERROR "redeclared.*\\n.*LINE-2"\n',
        "compiles": CHECK + "var a int\n",
        "fails": '// errorcheck -0\n\npackage p\n\nvar a = b // ERROR "undefined"\n',
    },
    "skipped": {
        "errorcheckdir": "// errorcheckdir\n\npackage p\n",
        "goexperiment": "// errorcheck -0 -goexperiment x\n\npackage p\n",
        "plan9": "// errorcheck -0\n\n// +build plan9\n\npackage p\n",
    },
}


def check(project, preset, suffix, cases):
    toml = f"{load_preset(preset, None, '').starter}\n[suites.theirs]\npreset = '{preset}'\n"
    files = {f"{name}{suffix}": text for group in cases.values() for name, text in group.items()}
    done = project.write({"lanes.toml": toml} | files).lane()
    assert done.verdicts == {name: verdict for verdict, group in cases.items() for name in group}, done.said
    for name in cases["skipped"]:
        assert name in done.results[name]["reason"].removeprefix(name + suffix)


def test_gcc_dg(project):
    need_programs("gcc")
    check(project, "gcc-dg", ".c", DG)


def test_go_errorcheck(project):
    need_programs("go")
    check(project.write({"other.go": "// run\n\npackage main\n"}), "go-errorcheck", ".go", GO)
