"""The `thnn` command."""

import argparse
import io
import sys
from collections.abc import Sequence
from typing import NoReturn

import thnn
from thnn.cli import _config, _convert, _demo, _info, _inspect, _run
from thnn.cli._errors import printable, reporting

__all__ = ["main"]

# Each has `add_arguments(parser)` and `execute(arguments)`, and its docstring is its help.
_COMMANDS = {
    "inspect": _inspect,
    "run": _run,
    "convert": _convert,
    "demo": _demo,
    "info": _info,
    "config": _config,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"thnn: {printable(message)}; see `{self.prog} --help`\n")


def _parser() -> argparse.ArgumentParser:
    # Abbreviations that scripts came to rely on would break with each new option.
    parser = _Parser(prog="thnn", description=thnn.__doc__, allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"thnn {thnn.__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, module in _COMMANDS.items():
        about = module.__doc__
        command = commands.add_parser(name, help=about, description=about, allow_abbrev=False)
        command.set_defaults(execute=module.execute)
        module.add_arguments(command)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # stored names may be in any script
    try:
        with reporting():
            arguments = _parser().parse_args(argv)
            arguments.execute(arguments)
    except SystemExit as stop:
        return int(stop.code or 0)
    return 0
