"""A U-Net of three levels, in `thnn.static` alone."""

from typing import Generic, Literal, NamedTuple, NewType, TypeVar

from thnn import static
from thnn.static import Tensor

Batch = NewType("Batch", int)
Height = NewType("Height", int)
Width = NewType("Width", int)
Colours = Literal[3]
Classes = Literal[5]
Fine = Literal[4]
Middle = Literal[8]
Coarse = Literal[16]
FineJoined = Literal[12]  # Fine + Middle
MiddleJoined = Literal[14]  # Middle + Raised
Raised = Literal[6]

In = TypeVar("In")
Out = TypeVar("Out")
Rows = TypeVar("Rows")
Columns = TypeVar("Columns")


class Stage(NamedTuple, Generic[In, Out]):
    kernel: Tensor[Out, In, Literal[3], Literal[3]]
    gamma: Tensor[Out]
    beta: Tensor[Out]


class Weights(NamedTuple):
    down1: Stage[Colours, Fine]
    down2: Stage[Fine, Middle]
    bottom: Stage[Middle, Coarse]
    enlarge: Tensor[Coarse, Raised, Literal[2], Literal[2]]
    up2: Stage[MiddleJoined, Middle]
    up1: Stage[FineJoined, Fine]
    head: Tensor[Classes, Fine, Literal[1], Literal[1]]
    head_bias: Tensor[Classes]


@static.checked
def stage(
    w: Stage[In, Out], x: Tensor[Batch, In, Rows, Columns]
) -> Tensor[Batch, Out, Rows, Columns]:
    features = static.conv2d(x, w.kernel, padding=1)
    normal = static.group_norm(features, w.gamma, w.beta, num_groups=2)
    return static.silu(normal)


@static.checked
def model(
    w: Weights, images: Tensor[Batch, Colours, Height, Width]
) -> Tensor[Batch, Height, Width, Classes]:
    fine = stage(w.down1, images)
    middle = stage(w.down2, static.max_pool2d(fine, 2))
    coarse = stage(w.bottom, static.max_pool2d(middle, 2))

    raised = static.conv_transpose2d(coarse, w.enlarge, stride=2)
    middle_joined = static.concatenate(middle, raised, axis=1)
    merged = stage(w.up2, middle_joined)
    enlarged = static.upsample_nearest2d(merged, 2)
    fine_joined = static.concatenate(fine, enlarged, axis=1)
    features = stage(w.up1, fine_joined)

    scores = static.conv2d(features, w.head, w.head_bias)
    planes = Tensor[Batch, Classes, Height, Width](scores)
    return static.transpose(static.transpose(planes, 1, 2), 2, 3)


@static.checked
def loss(
    w: Weights,
    images: Tensor[Batch, Colours, Height, Width],
    target: Tensor[Batch, Height, Width, Classes],
) -> Tensor[()]:
    return static.mse_loss(model(w, images), target)
