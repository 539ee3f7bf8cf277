"""Times a training step of examples/typed_cnn.py beside the same network in `thnn.nn`."""

import statistics
import time
from collections.abc import Callable

import numpy as np

import thnn
from examples import typed_cnn
from thnn import nn
from thnn.cli._demo import lenet
from thnn.digits import load_sample, standardize

RATE = 0.01
CHECKED_STEPS = 3  # each loss but the first depends on the gradients too
ROUNDS = 61
STEPS_PER_ROUND = 8

Step = Callable[[], float]


def make_steps() -> tuple[Step, Step]:
    """Return a static and an `nn` step that start from the same weights, and agree in the loss."""
    images, labels = (array[: typed_cnn.BATCH] for array in load_sample()[0])
    images = standardize(images)
    weights = typed_cnn.initial_weights(thnn.Generator(1))
    net, criterion = lenet(), nn.ClassNLLCriterion().float()
    for parameter, initial in zip(net.parameters()[0], weights, strict=True):
        parameter[...] = np.reshape(initial, parameter.shape)

    def static_step() -> float:
        return typed_cnn.step(weights, typed_cnn.Images(images), typed_cnn.Labels(labels), RATE)

    def nn_step() -> float:
        net.zeroGradParameters()
        loss = criterion.forward(net.forward(images), labels)
        net.backward(images, criterion.backward(net.output, labels))
        net.updateParameters(RATE)
        return loss

    for _ in range(CHECKED_STEPS):
        np.testing.assert_allclose(static_step(), nn_step(), rtol=1e-4)
    return static_step, nn_step


def seconds_per_step(step: Step) -> float:
    start = time.perf_counter()
    for _ in range(STEPS_PER_ROUND):
        step()
    return (time.perf_counter() - start) / STEPS_PER_ROUND


def main() -> None:
    steps, info = make_steps(), thnn.build_info()
    rounds = [[seconds_per_step(step) for step in steps] for _ in range(ROUNDS)]
    static_time, nn_time = map(statistics.median, zip(*rounds, strict=True))
    low, ratio, high = statistics.quantiles([ours / theirs for ours, theirs in rounds])
    print(f"ISA {info['isa']}, threads {info['threads']}; the losses agree")
    print(f"thnn.static {static_time * 1e3:.2f} ms, thnn.nn {nn_time * 1e3:.2f} ms per step")
    print(f"ratio {ratio:.2f} (quartiles {low:.2f} to {high:.2f} over {ROUNDS} rounds)")


if __name__ == "__main__":
    main()
