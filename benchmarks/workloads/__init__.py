"""The groups and their targets, and the choice of workloads among them."""

import re

from benchmarks.case import INDUCTOR, ONNX_RUNTIME, TORCH, Group, Workload, channels_last
from benchmarks.workloads import (
    convolution,
    linear,
    losses,
    networks,
    planes,
    pointwise,
    tiny,
    training,
)

GROUPS = [
    Group("networks", "Frozen networks", 1.4, networks.CASES, ONNX_RUNTIME, True, floor=1.0),
    Group("compiled", "Compiled training", 1.8, networks.TRAINED, TORCH, True, floor=1.05),
    Group("conv3x3", "3x3 convolution", 2.4, convolution.THREE_BY_THREE),
    Group("conv", "Other convolution", 1.8, convolution.OTHER),
    Group("conv64", "float64 convolution", 2.4, convolution.FLOAT64),
    Group("linear", "Linear", 1.0, linear.CASES, against_fastest=True),
    Group("pointwise", "Pointwise", 2.5, pointwise.CASES),
    Group("losses", "Softmax and losses", 2.5, losses.CASES),
    Group("planes", "Planes", 3.0, planes.CASES),
    Group("conv3x3-last", "3x3, channels-last", 1.0, channels_last(convolution.THREE_BY_THREE)),
    Group("conv-last", "Other, channels-last", 1.0, channels_last(convolution.OTHER)),
    Group("planes-last", "Planes, channels-last", 1.0, channels_last(planes.CASES)),
    Group("tiny", "Tiny calls", 4.0, tiny.CASES),
    Group("training", "Plain training step", 2.4, training.CASES),
    # It takes minutes to compile each network, and a C++ compiler.
    Group(
        "inductor",
        "Beside torch.compile",
        1.0,
        networks.BESIDE_INDUCTOR,
        INDUCTOR,
        by_default=False,
    ),
]
WORKLOADS = {
    (workload.group.key, workload.name): workload
    for group in GROUPS
    for case in group.cases
    for workload in (Workload(group, case, step) for step in case.steps)
}


def select(pattern: str, groups: list[str] | None) -> list[Workload]:
    """Return the workloads of some groups, or of all, whose names hold a regular expression."""
    try:
        wanted = re.compile(pattern, re.IGNORECASE)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
    chosen = [
        workload
        for (group, name), workload in WORKLOADS.items()
        if (group in groups if groups else workload.group.by_default) and wanted.search(name)
    ]
    if not chosen:
        raise ValueError(f"no workload matches {pattern!r}; --list shows their names")
    return chosen
