"""Train a word-level language model, built with thnn.rnn, on a text file, and sample from it."""

import argparse
import math
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import thnn
from thnn import nn, optim, rnn

Floats = NDArray[np.float32]
Tokens = NDArray[np.int64]
GRADIENT_LIMIT = 5


def language_model(vocabulary: int, width: int) -> nn.Module:
    """Return the model from `(T, N)` words to the log-probabilities of the words after them."""
    step = nn.Sequential().add(rnn.FastLSTM(width, width))
    step.add(nn.Linear(width, vocabulary)).add(nn.LogSoftMax())
    model = nn.Sequential().add(nn.LookupTable(vocabulary, width)).add(rnn.Sequencer(step))
    return model.remember("both").float()  # each window goes on where the last one ended


def train(model: nn.Module, text: Tokens, options: argparse.Namespace) -> None:
    weights, gradients = model.getParameters()
    criterion = rnn.SequencerCriterion(nn.ClassNLLCriterion(), True).float()
    columns = text[: len(text) - len(text) % options.batch].reshape(options.batch, -1).T
    config = {"learningRate": options.rate}

    def feval(window: Tokens, _weights: Floats) -> tuple[float, Floats]:
        loss, gradOutput = criterion(model.forward(window[:-1]), window[1:])
        gradients.fill(0)
        model.backward(window[:-1], gradOutput)
        return loss, gradients.clip(-GRADIENT_LIMIT, GRADIENT_LIMIT, out=gradients)

    for epoch in range(1, options.epochs + 1):
        model.forget()
        losses = []
        for start in range(0, len(columns) - 1, options.length):
            window = columns[start : start + options.length + 1]
            losses += optim.adam(partial(feval, window), weights, config)[1]
        print(f"epoch {epoch}: perplexity {math.exp(np.mean(losses)):.2f}")


def sample(model: nn.Module, first: int, options: argparse.Namespace) -> list[int]:
    model.evaluate()
    words, generator = [first], np.random.default_rng(options.seed)
    while len(words) < options.sample:
        scores = model.forward(np.array([words[-1:]]))[0, 0] / options.temperature
        words.append(int(np.argmax(scores + generator.gumbel(size=len(scores)))))
    return words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, help="a UTF-8 file, with spaces between the words")
    parser.add_argument("--width", type=int, default=128, help="units of the LSTM")
    parser.add_argument("--batch", type=int, default=16, help="stretches of text side by side")
    parser.add_argument("--length", type=int, default=20, help="steps to go back through")
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--rate", type=float, default=0.005, help="Adam's learning rate")
    parser.add_argument("--sample", type=int, default=50, help="words to write at the end")
    parser.add_argument("--temperature", type=float, default=0.8)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    try:
        words = options.text.read_text("utf-8-sig").split()
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {options.text}: {error}")
    if len(words) < (needed := options.batch * (options.length + 1)):
        parser.error(f"{options.text} has {len(words)} words, and one batch needs {needed}")

    thnn.manual_seed(options.seed)
    vocabulary, text = np.unique(words, return_inverse=True)
    model = language_model(len(vocabulary), options.width)
    train(model, text, options)
    print(*vocabulary[sample(model, text[0], options)])


if __name__ == "__main__":
    main()
