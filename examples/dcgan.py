"""Train a DCGAN on the built-in digits, and write a picture of its samples. Needs Pillow."""

import argparse
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import thnn
from thnn import digits, nn, optim

Floats = NDArray[np.float32]
BATCH, NOISE, GRID = 64, 32, 8
REAL, FAKE = np.ones(BATCH, np.float32), np.zeros(BATCH, np.float32)


def make_generator(width: int) -> nn.Module:
    """From noise to 7, 14 and then 28 pixels a side."""
    net = nn.Sequential().add(nn.SpatialFullConvolution(NOISE, 2 * width, 7, 7))
    net.add(nn.SpatialBatchNormalization(2 * width)).add(nn.ReLU(True))
    net.add(nn.SpatialFullConvolution(2 * width, width, 4, 4, 2, 2, 1, 1))
    net.add(nn.SpatialBatchNormalization(width)).add(nn.ReLU(True))
    return net.add(nn.SpatialFullConvolution(width, 1, 4, 4, 2, 2, 1, 1)).add(nn.Tanh())


def make_discriminator(width: int) -> nn.Module:
    net = nn.Sequential().add(nn.SpatialConvolution(1, width, 4, 4, 2, 2, 1, 1))
    net.add(nn.LeakyReLU(0.2, True)).add(nn.SpatialConvolution(width, 2 * width, 4, 4, 2, 2, 1, 1))
    net.add(nn.SpatialBatchNormalization(2 * width)).add(nn.LeakyReLU(0.2, True))
    return net.add(nn.SpatialConvolution(2 * width, 1, 7, 7)).add(nn.Sigmoid())


def initialise(module: nn.Module) -> None:
    if module.weight is not None:
        mean = 1 if isinstance(module, nn.BatchNormalization) else 0
        module.weight[...] = thnn.default_generator.normal(mean, 0.02, module.weight.shape)
        module.bias.fill(0)


def noise(count: int) -> Floats:
    return thnn.default_generator.normal(0, 1, (count, NOISE, 1, 1), dtype=np.float32)


def train(generator: nn.Module, discriminator: nn.Module, images: Floats, epochs: int) -> None:
    criterion = nn.BCECriterion().float()
    weightsG, gradientsG = generator.getParameters()
    weightsD, gradientsD = discriminator.getParameters()
    configG, configD = ({"learningRate": 1e-3, "beta1": 0.5} for _ in range(2))

    def judge(batch: Floats, labels: Floats) -> tuple[float, Floats]:
        return criterion(discriminator.forward(batch), labels)

    def tell_apart(real: Floats, fake: Floats, _weights: Floats) -> tuple[float, Floats]:
        gradientsD.fill(0)
        total = 0.0
        for batch, labels in (real, REAL), (fake, FAKE):
            loss, gradVerdict = judge(batch, labels)
            discriminator.backward(batch, gradVerdict)
            total += loss
        return total, gradientsD

    def deceive(code: Floats, fake: Floats, _weights: Floats) -> tuple[float, Floats]:
        gradientsG.fill(0)
        loss, gradVerdict = judge(fake, REAL)
        generator.backward(code, discriminator.updateGradInput(fake, gradVerdict))
        return loss, gradientsG

    for epoch in range(1, epochs + 1):
        order, lossesD, lossesG = thnn.default_generator.randperm(len(images)), [], []
        for start in range(0, len(order) - BATCH + 1, BATCH):
            real, code = images[order[start : start + BATCH]], noise(BATCH)
            fake = generator.forward(code)
            lossesD += optim.adam(partial(tell_apart, real, fake), weightsD, configD)[1]
            lossesG += optim.adam(partial(deceive, code, fake), weightsG, configG)[1]
        print(
            f"epoch {epoch}: discriminator {np.mean(lossesD):.3f}, generator {np.mean(lossesG):.3f}"
        )


def picture(samples: Floats) -> Image.Image:
    pixels = np.rint((samples + 1) * 127.5).astype(np.uint8)
    return Image.fromarray(pixels.reshape(GRID, GRID, 28, 28).swapaxes(1, 2).reshape(GRID * 28, -1))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--output", type=Path, default="samples.png", help="the picture to write")
    parser.add_argument("--epochs", type=int, default=20, help="passes over 4,000 digits")
    parser.add_argument("--width", type=int, default=32, help="planes at 14 by 14 pixels")
    parser.add_argument("--seed", type=int, default=1, help="for the weights and the noise")
    options = parser.parse_args()
    if not options.output.parent.is_dir() or options.output.suffix != ".png":
        parser.error(f"--output is {options.output}, expected a .png in a folder that exists")

    thnn.manual_seed(options.seed)
    generator, discriminator = make_generator(options.width), make_discriminator(options.width)
    for net in generator, discriminator:
        net.float().apply(initialise)
    images = digits.load_sample()[0].images[:, np.newaxis].astype(np.float32) / 127.5 - 1
    train(generator, discriminator, images, options.epochs)

    generator.evaluate()
    picture(generator.forward(noise(GRID * GRID))).save(options.output)
    print(f"wrote {options.output}")


if __name__ == "__main__":
    main()
