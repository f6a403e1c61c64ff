"""Shell completion, behind Invoke's flags `--print-completion-script` and `--complete`.

Invoke's own scripts call one fixed name on PATH, which `./inv` is not, and do not say whether the last word
is finished. These call the program as it was typed, and always pass the word under the cursor.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from invoke.parser import ParserContext

from lanes.core.errors import CrosslaneError, UsageError, suggest

_SCRIPTS = {
    "bash": """\
_crosslane() {
    local IFS=$'\\n'
    COMPREPLY=($("${1/#\\~/$HOME}" --complete -- "${COMP_WORDS[@]:0:COMP_CWORD}" "$2" 2>/dev/null))
}
complete -F _crosslane -o default PROGRAM""",
    "zsh": """\
_crosslane() {
    local -a found
    found=(${(f)"$(${~words[1]} --complete -- "${(@)words[1,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
    compadd -a found || _files
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }
compdef _crosslane NAME""",
    "fish": """\
function __crosslane
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l word (commandline --current-token --cut-at-cursor)
    set -l found ($words[1] --complete -- $words "$word" 2>/dev/null)
    string join \\n -- $found
    set -q found[1]; or __fish_complete_path "$word"
end
complete --command NAME --no-files --arguments '(__crosslane)'""",
}


def script(shell: str, program: str) -> str:
    if shell not in _SCRIPTS:
        raise UsageError(f"There is no completion for the shell '{shell}'.", suggest(shell, _SCRIPTS))
    return _SCRIPTS[shell].replace("PROGRAM", program).replace("NAME", program.rpartition("/")[2])


def candidates(
    words: Sequence[str], tasks: Iterable[str], context_of: Callable[[str], ParserContext]
) -> list[str]:
    """`words` follow the program's name, and the last is unfinished. With no answer, a shell offers files."""
    *before, typed = [word for word in words if word != "="] or [""]  # bash splits --flag=value
    names: Iterable[str] = ()
    with suppress(CrosslaneError, OSError):
        if before:
            names = _within_task(context_of(before[0]), before[1:], typed)
        else:
            names = ("--help", "--list", "--version") if typed.startswith("-") else tasks
    return sorted({name for name in names if name.startswith(typed) and name.isprintable()})


def _within_task(context: ParserContext, before: list[str], typed: str) -> Iterable[str]:
    if "--" in before:
        return ()
    given: dict[str, str] = {}
    positional, flag = [], ""
    for word in before:
        if flag:
            given[flag], flag = word, ""
        elif word in context.flags and context.flags[word].takes_value:
            flag = word
        elif word.startswith("-"):
            given.update([word.partition("=")[::2]])
        else:
            positional.append(word)
    if flag:
        return _values(flag, given)
    if typed.startswith("-"):
        return ["--help", *context.flags]
    return _values("--lane", given) if context.name == "lane" and not positional else ()


def _values(flag: str, given: Mapping[str, str]) -> Iterable[str]:
    """From the project, or the shipped ones where there is none. Nothing of the project's is run."""
    from lanes.config.lanes import LANES
    from lanes.config.presets import preset_names
    from lanes.config.project import load_project
    from lanes.core.targets import load_targets

    try:
        project = load_project(given.get("--project"))
    except CrosslaneError:
        return {"--lane": list(LANES), "--target": list(load_targets()), "--preset": preset_names(None)}.get(
            flag, ()
        )
    settings = project.settings
    compilers = (project.tool("compiler", lane.name) for lane in project.all_lanes)
    values: dict[str, Iterable[str]] = {
        "--lane": (lane.name for lane in project.all_lanes),
        "--target": project.targets,
        "--preset": preset_names(project.root),
        "--suite": (*settings.suites, *settings.libraries),
        "--mode": (mode for tool in compilers if tool for mode in tool.mode_names),
        "--list-name": settings.lists,
    }
    return values.get(flag, ())
