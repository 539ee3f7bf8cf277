"""Print what C programs, Torch7 and ATen need to use thnn's libraries."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

import thnn
from thnn.cli._errors import CommandError


def answers() -> dict[str, tuple[str, str]]:
    """Return each option's help, and what it prints."""
    lib = Path(thnn.get_library_dir())
    return {
        "--cflags": ("the compiler's options", shlex.quote(f"-I{thnn.get_include()}")),
        "--libs": ("the linker's options", shlex.join([f"-L{lib}", f"-Wl,-rpath,{lib}", "-lthnn"])),
        "--cmake-dir": ("the folder to give CMake as thnn_DIR", f"{lib}/cmake/thnn"),
        "--pkgconfig-dir": ("the folder to put on PKG_CONFIG_PATH", f"{lib}/pkgconfig"),
        "--torch7": ("the folder of the libTHNN for Torch7", f"{lib}/thnn/torch7"),
        "--aten": ("the folder of the libTHNN for ATen and hasktorch", f"{lib}/thnn/aten"),
    }


def add_arguments(parser: ArgumentParser) -> None:
    for option, (about, answer) in answers().items():
        parser.add_argument(option, dest="answers", action="append_const", const=answer, help=about)


def execute(arguments: Namespace) -> None:
    if not arguments.answers:
        raise CommandError(f"config needs one or more of {', '.join(answers())}")
    print(*arguments.answers)
