"""Trains LeNet on handwritten digits, with every shape in a type.

Change a size in `Weights`, and `mypy --strict` points at the layer that no longer fits.
"""

import math
from typing import Literal as L
from typing import NamedTuple, NewType, TypeVarTuple

import numpy as np

import thnn
from thnn import autograd, static
from thnn.digits import Digits, load_sample, standardize
from thnn.static import Tensor

EPOCHS = 10
BATCH = 64
PEAK_RATE = 0.25

Axes = TypeVarTuple("Axes")
Batch = NewType("Batch", int)
Images = Tensor[Batch, L[1], L[28], L[28]]
Labels = Tensor[Batch]


def draw(kind: type[Tensor[*Axes]], generator: thnn.Generator) -> Tensor[*Axes]:
    """Return weights whose spread suits the number of inputs to each unit."""
    shape = kind.zeros().shape
    return kind(generator.normal(0, math.prod(shape[1:]) ** -0.5, shape).astype(np.float32))


class Weights(NamedTuple):
    conv1: Tensor[L[16], L[1], L[5], L[5]]
    conv1_bias: Tensor[L[16]]
    conv2: Tensor[L[32], L[16], L[5], L[5]]
    conv2_bias: Tensor[L[32]]
    hidden: Tensor[L[128], L[512]]
    hidden_bias: Tensor[L[128]]
    output: Tensor[L[10], L[128]]
    output_bias: Tensor[L[10]]


def initial_weights(generator: thnn.Generator) -> Weights:
    return Weights(
        draw(Tensor[L[16], L[1], L[5], L[5]], generator),
        Tensor[L[16]].zeros(np.float32),
        draw(Tensor[L[32], L[16], L[5], L[5]], generator),
        Tensor[L[32]].zeros(np.float32),
        draw(Tensor[L[128], L[512]], generator),
        Tensor[L[128]].zeros(np.float32),
        draw(Tensor[L[10], L[128]], generator),
        Tensor[L[10]].zeros(np.float32),
    )


@static.checked
def predict(w: Weights, images: Images) -> Tensor[Batch, L[10]]:
    """Return the log-probability of each digit."""
    first = static.relu(static.max_pool2d(static.conv2d(images, w.conv1, w.conv1_bias), 2))
    second = static.relu(static.max_pool2d(static.conv2d(first, w.conv2, w.conv2_bias), 2))
    # Types cannot compute 32 * 4 * 4, so it is stated here and checked when the line runs.
    features = Tensor[Batch, L[512]](static.flatten_batch(second))
    hidden = static.relu(static.linear(features, w.hidden, w.hidden_bias))
    return static.log_softmax_batch(static.linear(hidden, w.output, w.output_bias))


def loss(w: Weights, images: Images, labels: Labels) -> Tensor[()]:
    return static.nll_loss(predict(w, images), labels)


def step(w: Weights, images: Images, labels: Labels, rate: float) -> float:
    """Move the weights down the gradient, in place, and return the loss before the move."""
    value, gradients = autograd.value_and_grad(loss)(w, images, labels)
    for weight, gradient in zip(map(np.asarray, w), map(np.asarray, gradients), strict=True):
        gradient *= rate
        weight -= gradient
    return float(value)


def train(digits: Digits, generator: thnn.Generator) -> Weights:
    w, images = initial_weights(generator), standardize(digits.images)
    for epoch in range(EPOCHS):
        order, losses = generator.randperm(len(images)), []
        for start in range(0, len(order), BATCH):
            # The rate climbs for the first tenth of the run, and then falls to nothing.
            done = (epoch + start / len(order)) / EPOCHS
            rate = PEAK_RATE * min(done / 0.1, (1 - done) / 0.9)
            chosen = order[start : start + BATCH]
            losses.append(step(w, Images(images[chosen]), Labels(digits.labels[chosen]), rate))
        print(f"epoch {epoch + 1:2}  loss {np.mean(losses):.3f}")
    return w


def accuracy(w: Weights, digits: Digits) -> float:
    guesses = np.asarray(predict(w, Images(standardize(digits.images)))).argmax(axis=1)
    return float(np.mean(guesses == digits.labels))


if __name__ == "__main__":
    training, test = load_sample()
    print(f"test accuracy {accuracy(train(training, thnn.Generator(1)), test):.1%}")
