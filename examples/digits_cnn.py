"""Train a CNN on the built-in digits with `optim.sgd`, and print its confusion matrix."""

import argparse
from functools import partial

import numpy as np
from numpy.typing import NDArray

import thnn
from thnn import digits, nn, optim

Floats = NDArray[np.float32]
BATCH = 32


def network() -> nn.Module:
    net = nn.Sequential()
    net.add(nn.SpatialConvolution(1, 16, 5, 5)).add(nn.ReLU()).add(nn.SpatialMaxPooling(2, 2))
    net.add(nn.SpatialConvolution(16, 32, 5, 5)).add(nn.ReLU()).add(nn.SpatialMaxPooling(2, 2))
    net.add(nn.View(32 * 4 * 4).setNumInputDims(3)).add(nn.Dropout(0.25))
    net.add(nn.Linear(32 * 4 * 4, 128)).add(nn.ReLU())
    net.add(nn.Linear(128, 10)).add(nn.LogSoftMax())
    return net.float()


def train(net: nn.Module, data: digits.Digits, epochs: int) -> None:
    images = digits.standardize(data.images)
    criterion, confusion = nn.ClassNLLCriterion().float(), optim.ConfusionMatrix(10)
    weights, gradients = net.getParameters()
    config = {"learningRate": 0.03, "learningRateDecay": 3e-3, "momentum": 0.9, "dampening": 0}

    def feval(batch: NDArray[np.int64], _weights: Floats) -> tuple[float, Floats]:
        inputs, targets = images[batch], data.labels[batch]
        net.zeroGradParameters()
        outputs = net.forward(inputs)
        loss = criterion.forward(outputs, targets)
        net.backward(inputs, criterion.backward(outputs, targets))
        confusion.batchAdd(outputs, targets)
        return loss, gradients

    net.training()
    for epoch in range(1, epochs + 1):
        order = thnn.default_generator.randperm(len(images))
        for start in range(0, len(order), BATCH):
            optim.sgd(partial(feval, order[start : start + BATCH]), weights, config)
        confusion.updateValids()
        print(f"epoch {epoch}: training accuracy {confusion.totalValid:.1%}")
        confusion.zero()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    thnn.manual_seed(options.seed)
    net = network()
    training, test = digits.load_sample()
    train(net, training, options.epochs)

    net.evaluate()
    confusion = optim.ConfusionMatrix(range(10))
    confusion.batchAdd(net.forward(digits.standardize(test.images)), test.labels)
    print(confusion)


if __name__ == "__main__":
    main()
