"""Pins what users may rely on. After an addition, run `make docs`."""

import inspect
import re

import numpy as np

import thnn
from tests.support import ROOT
from thnn import cli, nn

PINNED = ROOT / "tests/public_api.txt"
OPERATOR = re.compile(r"__(?!init|new|class|buffer|reduce|[gs]etstate)")
# Users get these from functions.
MADE_BY_THNN = {"Group", "Node", "Output", "Program", "Symbol", "Variable"}


def spelled(value):
    """Return the parameters of a callable, without annotations."""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return ""
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return re.sub(r" at 0x\w+", "", str(bare))


def members(cls):
    """Return the methods, operators and properties that thnn defines."""
    found = set()
    for owner in (owner for owner in cls.__mro__ if owner.__module__.startswith("thnn")):
        for name, value in vars(owner).items():
            if not name.startswith("_") and hasattr(value, "__get__") and hasattr(cls, name):
                found.add(name + spelled(getattr(cls, name)))
            elif inspect.isroutine(value) and hasattr(np.ndarray, name) and OPERATOR.match(name):
                found.add(name)
    return found


def python_api(module, prefix):
    values = {name: getattr(module, name) for name in sorted(module.__all__)}
    classes = [value for value in (*values.values(), *vars(nn).values()) if inspect.isclass(value)]
    for name, value in values.items():
        if inspect.ismodule(value):
            yield from python_api(value, f"{prefix}.{name}")
        elif inspect.isclass(value):
            bases = [base for base in value.__mro__[1:] if base in classes][:1]
            own = members(value).difference(*map(members, bases))
            maker = value.__init__ if inspect.isfunction(value.__init__) else value
            made = "" if name in MADE_BY_THNN else spelled(maker)
            yield f"{prefix}.{name}{made}" + "".join(f" < {b.__name__}" for b in bases)
            yield from (f"{prefix}.{name}.{member}" for member in sorted(own))
        else:
            yield f"{prefix}.{name}{spelled(value)}"


def c_api():
    for header in sorted((ROOT / "include/thnn").glob("*.h")):
        for found in re.findall(r"^THNN_API ([^;]+);", header.read_text("utf-8"), re.M):
            yield " ".join(found.split()).replace("( ", "(")


def command_line(parser):
    for action in parser._actions:
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                yield from command_line(command)
        else:
            yield f"{parser.prog} {' '.join(action.option_strings) or action.dest.upper()}"


def public_api():
    return [*python_api(thnn, "thnn"), *c_api(), *command_line(cli._parser())]


def test_nothing_was_removed_or_changed():
    assert set(PINNED.read_text("utf-8").splitlines()) - set(public_api()) == set()


def test_nothing_became_public_by_accident():
    assert set(public_api()) - set(PINNED.read_text("utf-8").splitlines()) == set()


if __name__ == "__main__":
    pinned, present = PINNED.read_text("utf-8").splitlines(), public_api()
    lost = [line for line in pinned if line not in present]  # stays, so that the test still fails
    PINNED.write_text("".join(f"{line}\n" for line in [*present, *lost]), "utf-8")
