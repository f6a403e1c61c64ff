"""The program behind `crosslane` and `./inv`: Invoke, with Crosslane's own list of tasks and completion."""

import sys
from collections.abc import Sequence
from copy import deepcopy

from invoke import Collection, ParseError, Program
from invoke.parser import ParserContext

import lanes.cli.command_line as command_line
from lanes.cli.help import task_list
from lanes.cli.tasks import ns
from lanes.core.errors import UsageError, suggest
from lanes.core.terminal_text import complain, outlive_readers
from lanes.core.version import VERSION

_ALONE = (*command_line.HELP, "--list", "-l", "--version", "-V")
_LIST_FORMATS = ("flat", "nested", "json")
_COMPLETION = ("--complete", "--print-completion-script")


class Crosslane(Program):
    def __init__(self, tasks: Collection, binary: str) -> None:
        super().__init__(name="Crosslane", version=VERSION, namespace=tasks, binary=binary)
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

    def parse_core_args(self) -> None:
        """Of Invoke's own flags, only those that stand without a task are offered."""
        first = "".join(self.argv[1:2])
        if first.startswith("-") and first not in _ALONE:
            raise command_line.misplaced_flag(first)
        try:
            super().parse_core_args()
        except ParseError as error:
            raise UsageError(str(error), f"See `{self.binary} --help`.") from None

    def parse_tasks(self) -> None:
        command_line.parse_tasks(self, every_task=True)

    def complete(self, words: Sequence[str]) -> None:
        """Answers `--print-completion-script SHELL`, or `--complete -- PROGRAM WORDS...`."""
        from lanes.cli.completion import candidates, script

        flag, _, shell = words[0].partition("=")
        if flag == "--complete":
            for name in candidates(words[3:], self._names, self._context):
                print(name)
        else:
            print(script(shell or "".join(words[1:2]), self.binary))

    def _context(self, name: str) -> ParserContext:
        if name not in self._names:
            raise command_line.unknown_task(name, set(self._names))
        task = deepcopy(self._tasks[name])  # listing its arguments uses up a task's help texts
        return ParserContext(self._names[name], args=task.get_arguments())


def main(argv: Sequence[str] | None = None, tasks: Collection = ns, binary: str = "crosslane") -> None:
    words = (argv or sys.argv)[1:]
    outlive_readers()
    command_line.install()
    program = Crosslane(tasks, argv[0] if argv else binary)
    try:
        if words and words[0].partition("=")[0] in _COMPLETION:
            program.complete(words)
        else:
            program.run([binary, *words])
    except UsageError as error:
        sys.exit(complain(error))
    sys.exit(0)
