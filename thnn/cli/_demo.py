"""Train LeNet on handwritten digits."""

import io
import math
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import thnn
from thnn import distributed, nn, optim
from thnn._digits import CLASSES, SIDE, Digits, load_idx, load_sample, standardize
from thnn._typing import Array
from thnn.cli._progress import Progress

SEED = 1
BATCH = 64
IMAGES_TO_SEE = 60_000  # one pass over all of MNIST, and several over less
MOST_EPOCHS = 15
PEAK_RATE = 0.06
SHIFT = 2


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        help="a folder with MNIST's four IDX files, gzipped or not (default: a built-in sample)",
    )
    parser.add_argument(
        "--distributed",
        action="store_true",
        help="share each batch among the processes that mpiexec started",
    )


def execute(arguments: Namespace) -> None:
    group = distributed.start() if arguments.distributed else None
    with redirect_stdout(io.StringIO() if group and group.rank else sys.stdout):
        run(arguments.data, group)


def lenet() -> nn.Sequential:
    """Return a float32 LeNet, from `(N, 1, 28, 28)` images to the log-probability of each digit."""
    net = nn.Sequential()
    net.add(nn.SpatialConvolution(1, 16, 5, 5)).add(nn.SpatialMaxPooling(2, 2)).add(nn.ReLU(True))
    net.add(nn.SpatialConvolution(16, 32, 5, 5)).add(nn.SpatialMaxPooling(2, 2)).add(nn.ReLU(True))
    net.add(nn.View(-1).setNumInputDims(3))
    net.add(nn.Linear(32 * 4 * 4, 128)).add(nn.ReLU(True))
    net.add(nn.Linear(128, CLASSES)).add(nn.LogSoftMax())
    net.get(0).gradInput = None
    return net.float()


def batches(digits: Digits, epochs: int) -> Iterator[tuple[Array, Array]]:
    """Yield shuffled batches, with each image moved a little so that few go a long way."""
    padded = np.pad(digits.images, [(0, 0), (SHIFT, SHIFT), (SHIFT, SHIFT)])
    crops = sliding_window_view(padded, (SIDE, SIDE), axis=(1, 2))
    generator = thnn.Generator(SEED)
    for _ in range(epochs):
        order = generator.randperm(len(padded))
        for start in range(0, len(order), BATCH):
            chosen = order[start : start + BATCH]
            top, left = generator.uniform(0, 2 * SHIFT + 1, (2, len(chosen))).astype(int)
            yield standardize(crops[chosen, top, left]), digits.labels[chosen]


def train(net: nn.Module, digits: Digits, epochs: int, group: distributed.Group | None) -> None:
    criterion = nn.ClassNLLCriterion().float()
    weights, gradients = net.getParameters()
    if group:
        group.broadcast(weights)
    config = {"momentum": 0.9, "dampening": 0, "nesterov": True, "weightDecay": 5e-4}
    steps = epochs * math.ceil(len(digits.labels) / BATCH)
    stream, progress = batches(digits, epochs), Progress(steps, sys.stdout)
    losses = []

    def next_loss(_weights: Array) -> tuple[float, Array]:
        images, labels = group.shard(next(stream)) if group else next(stream)
        gradients.fill(0)
        loss = criterion.forward(net.forward(images), labels)
        net.backward(images, criterion.backward(net.output, labels))
        if group:
            return group.average(loss, len(labels)), group.average(gradients, len(labels))
        return loss, gradients

    net.training()
    for step in range(steps):
        # The rate climbs for the first tenth of the run, and then falls to nothing.
        done = (step + 0.5) / steps
        config["learningRate"] = PEAK_RATE * min(done / 0.1, (1 - done) / 0.9)
        _, (loss,) = optim.sgd(next_loss, weights, config)
        losses.append(loss)
        if progress.advance():
            progress.draw(f"loss {np.mean(losses):.3f}")
            losses.clear()


def accuracy(net: nn.Module, digits: Digits) -> float:
    net.evaluate()
    guesses = [
        net.forward(standardize(digits.images[start : start + BATCH])).argmax(axis=1)
        for start in range(0, len(digits.labels), BATCH)
    ]
    return float(np.mean(np.concatenate(guesses) == digits.labels))


def run(folder: Path | None, group: distributed.Group | None) -> None:
    """Train a new LeNet, and print its progress, its speed and its accuracy."""
    training, test = load_sample() if folder is None else load_idx(folder)
    count, info = len(training.labels), thnn.build_info()
    epochs = min(math.ceil(IMAGES_TO_SEE / count), MOST_EPOCHS)
    ranks = f", ranks {group.size}" if group else ""
    print(f"thnn {info['version']}, ISA {info['isa']}, threads {info['threads']}{ranks}")
    print(f"LeNet in float32: {epochs} x {count:,} training digits, {len(test.labels):,} held out")
    thnn.manual_seed(SEED)
    net = lenet()
    start = time.perf_counter()
    train(net, training, epochs, group)
    seconds = time.perf_counter() - start
    print(f"trained in {seconds:.1f} s, {epochs * count / seconds:,.0f} images/s")
    print(f"test accuracy {accuracy(net, test):.1%}")
