"""The passes on languages whose blocks are made of keywords or of indentation."""

import pytest

from lanes.core.errors import UsageError
from lanes.core.syntax import COMMON
from lanes.triage.passes import control, expressions, inlining, literals, statements
from lanes.triage.passes.edits import apply
from lanes.triage.passes.keyword_blocks import syntax_of
from lanes.triage.passes.names import Program
from lanes.triage.tokens import tokens


def results(propose, name, text, project=None):
    program = Program(text.encode(), syntax=syntax_of(name, text.encode(), project))
    return [apply(program.text, edit).decode().strip() for edit in propose(program)]


@pytest.mark.parametrize(
    ("propose", "name", "before", "after"),
    [
        (statements.statements, "a.lua", "local a = 1 b = a f(b)", "local a = 1 f(b)"),
        (statements.statements, "a.lua", "repeat f() until x g()", "g()"),
        (statements.unused, "a.lua", "local function f(a) if a then g() end end h()", "h()"),
        (statements.wrappers, "a.lua", "for i = 1, 2 do -- it's the end\n  f()\n  g()\nend", "f()\ng()"),
        (statements.wrappers, "a.lua", "pcall(function() f([[end]]) end)", "f([[end]])"),
        (statements.wrappers, "a.rb", "while a do\n  b if c\nend", "b if c"),
        (statements.wrappers, "a.jl", "for i in x\n  f(x[end])\nend", "f(x[end])"),
        (statements.wrappers, "a.sh", "if a; then b; else c; fi", "c;"),
        (statements.wrappers, "A.PAS", "Begin { end } a; End;", "a;"),
        (statements.wrappers, "a.new", "while a do if b then c() end end", "if b then c() end"),
        (control.branches, "a.lua", "if a then b() elseif c then d() end", "if c then d() end"),
        (control.branches, "a.py", "try:\n  a\n  b\nexcept E:\n  c\nd", "a\nb\nd"),
        (control.branches, "a.py", "def f():\n  return g()", "def f():\n  0"),
        (control.branches, "a.js", "try { a(); } catch (e) { b(); }", "a();"),
        (control.loops, "a.lua", "for i = 1, 9 do f(i) end", "i = 9\nf(i)"),
        (
            control.loops,
            "a.py",
            "if a:\n  for i in [4, 5]:\n    f(i)\n    g()",
            "if a:\n  i = 5\n  f(i)\n  g()",
        ),
        (control.printed_comparisons, "a.py", "if a < b:\n  c = 1\nelse:\n  c = 2\nprint(c)", "print(a < b)"),
        (
            control.printed_results,
            "a.py",
            "class A:\n  def f(s):\n    return g()\nprint(A().f())",
            "print(g())",
        ),
        (expressions.expressions, "a.py", "print(a // b)  #c", "print(b)  #c"),
        (expressions.expressions, "a.py", "x = a if b else c", "x = c"),
        (expressions.expressions, "a.lua", "if #a ~= b and c then end", "if #a ~= b then end"),
        (expressions.terms, "a.lua", "f(a() + b() - c())", "f(a() - c())"),
        (inlining.values, "a.py", "x = a + 1\nf(x * 2)", "f((a + 1) * 2)"),
        (inlining.members, "a.lua", "t = {k = 5} f(t.k)", "t = {} f(5)"),
        (inlining.functions, "a.lua", "function f(a) return a + 1 end g(f(2))", "g(2 + 1)"),
        (
            inlining.functions,
            "a.py",
            "def f(a):\n  if a:\n    g()\n  return a\nh(f(2))",
            "if 2:\n  g()\nh(2)",
        ),
        (literals.all_names, "a.js", "var b = 1, size = b; print(size);", "var a = 1, b = a; print(b);"),
        (literals.numbers, "a.lua", "f(3 >= 3)", "f(0 >= 0)"),
    ],
)
def test_a_pass_proposes(propose, name, before, after):
    assert after in results(propose, name, before)


def test_a_regular_expression_is_one_token_and_a_division_is_not():
    found = tokens(b"a = /[/'(]/; b / c / d", syntax_of("a.js", b""))

    assert [one.text for one in found if one.kind == "string"] == [b"/[/'(]/"]


def test_a_syntax_is_guessed_only_where_every_word_has_its_partner():
    assert syntax_of("a.new", b"if (a) { do { end++; } while (b); }\nf(end);") is COMMON


def test_a_project_describes_its_own_language(tmp_path):
    (tmp_path / "syntaxes").mkdir()
    (tmp_path / "syntaxes/ours.toml").write_text('blocks.loop = { head = ["times"], close = "pool" }')

    assert "f()" in results(statements.wrappers, "a.ours", "loop 3 times f() pool", tmp_path)


@pytest.mark.parametrize("text", ["comments = ['(']", "strings = ['a*']", "blocs = {}", "guards = ['BODY']"])
def test_a_faulty_file_is_named(tmp_path, text):
    (tmp_path / "syntaxes").mkdir()
    (tmp_path / "syntaxes/ours.toml").write_text(text)

    with pytest.raises(UsageError, match=r"ours\.toml"):
        syntax_of("a.lua", b"", tmp_path)


@pytest.mark.slow
def test_deep_nesting_is_no_trouble():
    nested = "do if function() " * 400 + "f()" + " end then end end" * 400

    assert len(results(statements.wrappers, "a.lua", nested)) >= 800
