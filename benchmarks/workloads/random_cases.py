"""Cases of every family, with sizes that are even on a logarithmic scale."""

import math
from collections.abc import Callable
from random import Random

import numpy as np

from benchmarks.case import Case, Group, Shape, Workload
from benchmarks.workloads import linear, losses, planes, pointwise
from benchmarks.workloads.convolution import Convolution

MOST_ELEMENTS, MOST_FLOPS = 1 << 21, 5e8
LONGEST_SIDE = {1: 20000, 2: 200, 3: 32}


class Draw(Random):
    """Each family's method returns a case, or None if the settings drawn make none."""

    def size(self, most: int, least: int = 1) -> int:
        """Half of the sizes above 8 are multiples of it, as they are in networks."""
        size = int(least * ((most + 1) / least) ** self.random())
        return size - size % 8 if size > 8 and self.flip() else size

    def flip(self) -> bool:
        return self.random() < 0.5

    def images(self, *ranks: int) -> Shape:
        rank = self.choice(ranks)
        while True:
            side = self.size(LONGEST_SIDE[rank], 3)
            sides = [side if self.flip() else self.size(LONGEST_SIDE[rank]) for _ in range(rank)]
            if math.prod(shape := (self.size(64), self.size(512), *sides)) <= MOST_ELEMENTS:
                return shape

    def layer(
        self, shape: Shape, outputs: int, groups: int = 1, transposed: bool = False
    ) -> Case | None:
        kernel = self.choice([1, 1, 2, 3, 3, 3, 4, 5, 7, self.size(15)])
        stride = self.choice([1, 1, 1, 2, 2, self.size(5)])
        dilation = self.choice([1, 1, 1, 2, self.size(12)]) if kernel > 1 else 1
        padding = self.choice([0, dilation * (kernel - 1) // 2, self.randrange(kernel)])
        settings = kernel, stride, padding, dilation, groups, transposed
        source = "Transposed" if transposed else "Convolution"
        dtype = self.choice(["float32"] * 7 + ["float64"])
        case = Convolution(
            f"{source} {dtype} p{padding}",
            shape,
            outputs,
            *settings,
            dtype,
            channels_last=self.flip(),
        )
        sizes = map(math.prod, (case.output_shape, case.weight_shape))
        return case if min(case.output_shape) > 0 and max(sizes) <= MOST_ELEMENTS else None

    def convolution(self) -> Case | None:
        return self.layer(self.images(1, 2, 2, 2, 3), self.size(512))

    def transposed(self) -> Case | None:
        return self.layer(self.images(2, 2, 2, 3), self.size(512), transposed=True)

    def grouped(self) -> Case | None:
        shape, inputs = self.images(1, 2, 2, 2, 3), self.choice([1, 1, self.size(32)])
        groups, outputs = shape[1] // inputs, self.choice([inputs, inputs, self.size(8)])
        shape = shape[0], groups * inputs, *shape[2:]
        return self.layer(shape, groups * outputs, groups) if groups > 1 else None

    def product(self) -> Case | None:
        if self.flip():
            return linear.Products(*(self.size(256) for _ in range(4)))
        return linear.Linear("", self.size(1024), self.size(4096), self.size(4096))

    def pooling(self) -> Case | None:
        shape, last, kernel = self.images(2, 2, 3), self.flip(), self.choice([2, 3, self.size(13)])
        if self.random() < 0.3:
            kind, side = self.choice(["Average", "Max"]), self.choice([1, self.size(14)])
            return planes.AdaptivePool("", shape, kind, side, channels_last=last)
        stride, padding = self.choice([1, 2, kernel]), self.choice([0, kernel // 2])
        pool = self.choice([planes.MaxPool, planes.AveragePool])
        case = pool(f"p{padding}", shape, kernel, stride, padding, channels_last=last)
        return case if min(shape[2:]) >= kernel else None

    def normalization(self) -> Case | None:
        shape = self.images(1, 2, 2, 3)[: self.choice([2, 5, 5, 5])]
        enough = math.prod(shape) >= 8 * shape[1]
        return planes.BatchNorm("", shape, channels_last=self.flip()) if enough else None

    def resampling(self) -> Case | None:
        shape, last, factor = self.images(1, 2, 2, 3), self.flip(), self.size(4, 2)
        side, mode = self.size(4 * shape[-1]), self.choice(["Reflection", "Replication"])
        cases = [
            planes.Nearest(f"by {factor}", shape, factor, channels_last=last),
            planes.Interpolation(f"to {side}", shape, side, channels_last=last),
            planes.Padding(f"by {factor - 1}", shape, mode, factor - 1, channels_last=last),
        ]
        case = self.choice(cases)
        if isinstance(case, planes.Interpolation) and max(side, *shape[2:]) > 800:
            return None  # PyTorch's positions are float32, and its results then too far off
        if (
            isinstance(case, planes.Padding)
            and mode == "Reflection"
            and (case.rank == 3 or min(shape[2:]) < factor)
        ):
            return None
        return (
            case
            if math.prod([*shape[:2], *map(case.output_side, shape[2:])]) <= MOST_ELEMENTS
            else None
        )

    def activation(self) -> Case | None:
        shape = self.images(2)
        views = {
            "dense": ...,
            "step-2": np.s_[..., ::2],
            "cropped": np.s_[..., -(-shape[3] // 4) - 1 :],
        }
        view = self.choice([*views])
        layout = pointwise.Layout(f"{view} {shape}", shape, views[view])
        return pointwise.Activation(self.choice(pointwise.MODULES), layout)

    def loss(self) -> Case | None:
        shape = self.choice([(self.size(512), self.size(4096, 2)), self.images(2)])
        cases = [
            losses.SoftMax(self.choice(["SoftMax", "LogSoftMax"]), shape),
            losses.Elementwise(self.choice(["MSE", "BCE"]), shape),
            losses.NLL(shape),
        ]
        return self.choice(cases) if shape[1] > 1 else None


# By their share of a sweep.
FAMILIES: dict[Callable[[Draw], Case | None], int] = {
    Draw.convolution: 5,
    Draw.transposed: 2,
    Draw.grouped: 3,
    Draw.product: 2,
    Draw.pooling: 3,
    Draw.normalization: 1,
    Draw.resampling: 2,
    Draw.activation: 1,
    Draw.loss: 1,
}


def random_workloads(seed: int, count: int, names: list[str]) -> list[Workload]:
    """Return workloads of the families that are named, or of all."""
    known = [family.__name__ for family in FAMILIES]
    if unknown := set(names) - set(known):
        raise ValueError(f"there is no family {min(unknown)!r}, only {', '.join(known)}")
    families = [family for family in FAMILIES if family.__name__ in (names or known)]
    draw, workloads = Draw(seed), []
    for family in draw.choices(families, [FAMILIES[each] for each in families], k=count):
        while not (case := family(draw)) or case.flops() > MOST_FLOPS:
            pass
        group = Group(family.__name__, family.__name__, 0.5, [case])
        workloads.append(Workload(group, case, draw.choice(case.steps)))
    return workloads
