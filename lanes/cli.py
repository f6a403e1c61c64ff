"""The program behind `crosslane` and `./inv`: Invoke, held to Crosslane's exit statuses."""

import atexit
import gc
import sys
from collections.abc import Iterator, Sequence
from copy import deepcopy

from invoke import Collection, Program
from invoke.parser import Argument, ParserContext

from lanes import __version__
from lanes.core.errors import Status, UsageError, suggest
from lanes.core.terminal_text import complain, outlive_readers
from lanes.tasks import ns
from lanes.tasks.harnesses import EXEC_BROKEN
from lanes.tasks.help import task_help, task_list

_HELP = ("--help", "-h")
_ALONE = (*_HELP, "--list", "-l", "--version", "-V")
_LIST_FORMATS = ("flat", "nested", "json")
_COMPLETION = ("--complete", "--print-completion-script")


class Crosslane(Program):
    """Invoke lets some mistakes run the wrong thing, or nothing, and exit 0. This refuses them first."""

    def __init__(self, tasks: Collection, binary: str) -> None:
        super().__init__(name="Crosslane", version=__version__, namespace=tasks, binary=binary)
        self._tasks = tasks
        self._names = {
            alias: name for name, aliases in tasks.task_names.items() for alias in (name, *aliases)
        }

    def print_help(self) -> None:
        print(f"Usage: {self.binary} TASK [--flag ...]\n       {self.binary} TASK --help\n")
        print(task_list(self._tasks))

    def list_tasks(self) -> None:
        if self.list_format not in _LIST_FORMATS:
            raise UsageError(
                f"Unknown list format '{self.list_format}'.", suggest(self.list_format, _LIST_FORMATS)
            )
        super().list_tasks()

    def list_flat(self) -> None:
        if self.list_root or self.list_depth:
            super().list_flat()
        else:
            print(f"{task_list(self._tasks)}\n\n`{self.binary} TASK --help` lists a task's flags.")

    def print_task_help(self, name: str) -> None:
        print(task_help(self.binary, self.parser.contexts[name], self._tasks[name]))

    def complete(self, words: Sequence[str]) -> None:
        """Answers `--print-completion-script SHELL`, or `--complete -- PROGRAM WORDS...`."""
        from lanes.tasks.completion import candidates, script

        flag, _, shell = words[0].partition("=")
        if flag == "--complete":
            for name in candidates(words[3:], self._names, self._context):
                print(name)
        else:
            print(script(shell or "".join(words[1:2]), self.binary))

    def checked(self, words: Sequence[str]) -> list[str]:
        """The arguments as Invoke should see them."""
        if not words or words[0] in _ALONE:
            if words and words[0] in _HELP and words[1:]:
                self._context(words[1])
            elif words[1:] and words[0] in ("--list", "-l"):
                self._check_prefix(words[1])
            return list(words)
        if words[0] == "exec" and "--" in words:  # the task reads the rest itself, since Invoke would join it
            words = words[: words.index("--")]
        for word in words:
            if word in _HELP:
                self._context(words[0])
                return ["--help", words[0]]
        rest, checked = list(reversed(words)), []
        while rest:
            name = rest.pop()
            checked += [name, *self._arguments(self._context(name), rest)]
        return checked

    def _check_prefix(self, word: str) -> None:
        """`--list cache` lists the tasks `cache.*`."""
        if not word.startswith("-") and word.partition(".")[0] not in self._tasks.collections:
            raise UsageError(f"No task starts with '{word}.'.", suggest(word, self._tasks.collections))

    def _context(self, name: str) -> ParserContext:
        if name.startswith("-"):
            remedy = f"A task's flags follow its name. Without a task, there are {', '.join(_ALONE[::2])}."
            raise UsageError(f"Expected a task, and found '{name}'.", remedy)
        if name not in self._names:
            raise UsageError(f"Unknown task '{name}'.", suggest(name, self._names))
        task = deepcopy(self._tasks[name])  # listing its arguments uses up a task's help texts
        return ParserContext(self._names[name], args=task.get_arguments())

    def _arguments(self, context: ParserContext, rest: list[str]) -> Iterator[str]:
        """Takes one task's arguments from the end of `rest`."""
        missing = list(context.positional_args)
        seen: set[Argument] = set()
        usage = f"See `{self.binary} {context.name} --help`."
        while rest and (missing or rest[-1] not in self._names):
            word = rest.pop()
            if not word.startswith("-"):
                if not missing:
                    raise UsageError(f"'{context.name}' does not take '{word}'.", usage)
                del missing[0]
                yield word
                continue
            flag, equals, value = word.partition("=")
            if flag not in context.flags:
                remedy = suggest(flag, context.flags) if context.flags else "It takes none."
                raise UsageError(f"'{context.name}' has no flag '{flag}'.", remedy)
            argument = context.flags[flag]
            if argument in seen and argument.kind is not list:
                raise UsageError(f"{flag} is given twice.", "Give it once.")
            seen.add(argument)
            missing = [other for other in missing if other is not argument]
            yield flag
            if argument.takes_value:
                yield _value(flag, value if equals else None, rest, usage)
            elif equals:
                raise UsageError(f"{flag} takes no value.", usage)
        if missing:
            raise UsageError(
                f"'{context.name}' needs {str(missing[0].name).upper()}. {missing[0].help or ''}", usage
            )


def _value(flag: str, joined: str | None, rest: list[str], usage: str) -> str:
    value = joined if joined is not None else rest.pop() if rest else None
    # An unset shell variable gives an empty value, which must not quietly mean the default.
    if value is None or value.startswith("--") or (not value and flag != "--filter"):
        raise UsageError(f"{flag} needs a value.", usage)
    return value


def main(argv: Sequence[str] | None = None, tasks: Collection = ns, binary: str = "crosslane") -> None:
    # A run makes many objects and few cycles, so the search for cycles is mostly waste, above all at exit.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    words = (argv or sys.argv)[1:]
    outlive_readers()
    program = Crosslane(tasks, argv[0] if argv else binary)
    try:
        if words and words[0].partition("=")[0] in _COMPLETION:
            program.complete(words)
        else:
            program.run([binary, *program.checked(words)])
    except UsageError as error:
        status = complain(error)
        sys.exit(EXEC_BROKEN if words[0] == "exec" else status)
    except SystemExit as ending:
        if ending.code == Status.INTERRUPTED:
            from lanes.core.interrupts import REPEAT_SECONDS, exit_after

            exit_after(REPEAT_SECONDS)  # Python waits for the threads of a pool, and one may be stuck
        raise
    sys.exit(0)
