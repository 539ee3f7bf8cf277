"""The text of the file."""

import textwrap
from collections.abc import Iterator, Sequence

from thnn._pytorch._draft import Draft
from thnn._pytorch._sizes import Input

FILE = '''\
"""A Torch7 model, converted by thnn. `load()` returns it with its weights."""

import torch
{functional}from safetensors.torch import load_file
from torch import nn


class Model(nn.Module):
    """Takes {takes}.

    A * is a free length. A comment gives a layer's path in the Torch7 model.
    """

    def __init__(self):
        super().__init__()
{members}
    def forward(self, {arguments}):
{forward}


def load(path=None):
    """Return the model in evaluation mode, by default with the weights beside this file."""
    model = Model()
    model.load_state_dict(load_file(path or __file__.rpartition(".")[0] + ".safetensors"))
    return model.eval()
'''

DTYPE = """
    @property
    def dtype(self):
        return next((x.dtype for x in self.parameters()), torch.{})
"""


def shape_text(input: Input) -> str:
    lengths = ["*" if i in input.free else str(n) for i, n in enumerate(input.tensor.shape)]
    return f"({', '.join(lengths)}{',' * (len(lengths) == 1)})"


def shapes_text(inputs: Sequence[Input]) -> str:
    kinds = (x.tensor.dtype.name + " from 0" * (x.tensor.dtype.kind != "f") for x in inputs)
    pairs = zip(inputs, kinds, strict=True)
    return ", ".join(f"{x.tensor} {shape_text(x)} in {kind}" for x, kind in pairs)


def checks(inputs: Sequence[Input]) -> Iterator[str]:
    for input in inputs:
        if axes := sorted(input.assumed):
            x = input.tensor
            yield f"if {' or '.join(f'{x}.shape[{i}] != {x.shape[i]}' for i in axes)}:"
            yield f'    raise ValueError("this was converted for {x} of shape {shape_text(input)}")'


def source(draft: Draft, inputs: Sequence[Input]) -> str:
    members, dtype = draft.members.lines, str(draft.members.dtype)
    members = members + ["self.double()"] * (dtype == "float64" and bool(members))
    forward = "\n".join([*checks(inputs), *draft.lines])
    return FILE.format(
        functional="import torch.nn.functional as F\n" * ("F." in forward),
        takes="\n    ".join(textwrap.wrap(shapes_text(inputs), 84)),
        members=textwrap.indent("".join(f"{line}\n" for line in members), " " * 8)
        + DTYPE.format(dtype) * ("self.dtype" in forward),
        arguments=", ".join(x.tensor.name for x in inputs),
        forward=textwrap.indent(forward, " " * 8),
    )
