"""Build a residual network with scopes and a shared layer, compile it, and train it on digits."""

import argparse
import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

import thnn
from thnn import digits, graph, layers, ops, optim
from thnn.layers import Symbol

BATCH = 32
RATE = 0.1


def normalized(x: Symbol) -> Symbol:
    with layers.named("norm"):
        y: Symbol = layers.batchnorm(x, fix_gamma=False)
    return y


def shrink(x: Symbol, filters: int) -> Symbol:
    """Halve the image's sides."""
    with layers.named("conv"):
        x = layers.convolution(x, kernel=4, num_filter=filters, stride=2, pad=1, no_bias=True)
    y: Symbol = ops.relu(normalized(x))
    return y


def residual(x: Symbol, convolve: Callable[[Symbol], Symbol]) -> Symbol:
    y: Symbol = ops.relu(x + normalized(convolve(x)))
    return y


def network(image: Symbol) -> Symbol:
    x = image
    for stage, filters in enumerate((16, 32)):
        with layers.sequential(f"stage{stage}"):
            x = shrink(x, filters)
            # Both blocks convolve with the same weights, and each has its own normalisation.
            with layers.named("shared"):
                shared = layers.convolution_shared(
                    kernel=3, num_filter=filters, pad=1, no_bias=True
                )
            for block in range(2):
                with layers.sequential(f"block{block}"):
                    x = residual(x, shared)
    with layers.sequential("head"):
        x = ops.dropout(ops.pooling(x, kernel=3, stride=2, pool_type="avg"), p=0.2)
        return layers.fully_connected(x, num_hidden=10)


def train(logits: Symbol, data: digits.Digits, epochs: int) -> graph.Program:
    images = digits.standardize(data.images)
    loss = ops.nll_loss(ops.log_softmax(logits), layers.variable("label"))
    shapes = {"image": (BATCH, *images.shape[1:]), "label": (BATCH,)}
    program = graph.compile(loss, shapes, training=True, input_gradients=False)

    def feval(batch: NDArray[np.int64], _: object) -> tuple[float, NDArray[np.float32]]:
        value = program.forward(image=images[batch], label=data.labels[batch])
        program.backward()
        return float(value), program.flat_gradients

    config = {"momentum": 0.9, "weightDecay": 5e-4}
    for epoch in range(epochs):
        config["learningRate"] = RATE * (1 + math.cos(math.pi * epoch / epochs)) / 2
        losses = []
        for batch in thnn.default_generator.randperm(len(images)).reshape(-1, BATCH):
            losses += optim.sgd(partial(feval, batch), program.flat_parameters, config)[1]
        print(f"epoch {epoch + 1}: loss {np.mean(losses):.3f}")
    return program


def accuracy(logits: Symbol, trained: graph.Program, data: digits.Digits) -> float:
    images = digits.standardize(data.images)
    program = graph.compile(logits, {"image": images.shape})
    program.parameters.update(trained.parameters)
    program.state.update(trained.state)
    return float(np.mean(program.forward(image=images).argmax(axis=1) == data.labels))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--save", metavar="FILE.npz", help="where to write the parameters")
    options = parser.parse_args()

    thnn.manual_seed(options.seed)
    logits = network(layers.variable("image"))
    print(logits)
    training, test = digits.load_sample()
    trained = train(logits, training, options.epochs)
    print(f"test accuracy: {accuracy(logits, trained, test):.1%}")
    if options.save:
        trained.save(options.save)


if __name__ == "__main__":
    main()
