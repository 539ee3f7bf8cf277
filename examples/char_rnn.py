"""Train a character-level LSTM, built with nngraph, on a text file, and sample from it."""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import thnn
from thnn import nn, optim

Floats = NDArray[np.float32]
Tokens = NDArray[np.int64]
GRADIENT_LIMIT = 5


def lstm_step(vocabulary: int, width: int, layers: int) -> nn.Module:
    """Return the graph from `[characters, c, h, c, h, ...]` to `[log-probabilities, c, h, ...]`."""
    characters, *state = inputs = [nn.Identity()() for _ in range(1 + 2 * layers)]
    x, outputs = nn.LookupTable(vocabulary, width)(characters), []
    for c, h in zip(state[::2], state[1::2], strict=True):
        sums = nn.CAddTable()([nn.Linear(width, 4 * width)(x), nn.Linear(width, 4 * width)(h)])
        *gates, update = nn.SplitTable(1)(nn.View(-1, 4, width)(sums)).split(4)
        write, keep, read = (nn.Sigmoid()(gate) for gate in gates)
        kept, written = nn.CMulTable()([keep, c]), nn.CMulTable()([write, nn.Tanh()(update)])
        cell = nn.CAddTable()([kept, written])
        x = nn.CMulTable()([read, nn.Tanh()(cell)])
        outputs += [cell, x]
    prediction = nn.LogSoftMax()(nn.Linear(width, vocabulary)(x))
    return nn.gModule(inputs, [prediction, *outputs]).float()


def blank_state(options: argparse.Namespace, batch: int) -> list[Floats]:
    return [np.zeros((batch, options.width), np.float32) for _ in range(2 * options.layers)]


def train(step: nn.Module, text: Tokens, options: argparse.Namespace) -> None:
    weights, gradients = step.getParameters()
    # A module remembers only its last call, so each position in time needs a clone of its own.
    clones = [step.clone("weight", "bias", "gradWeight", "gradBias") for _ in range(options.length)]
    criterion, config = nn.ClassNLLCriterion().float(), {"learningRate": options.rate}
    state = blank_state(options, options.batch)

    def feval(window: Tokens, _weights: Floats) -> tuple[float, Floats]:
        nonlocal state
        inputs: list[list[Any]] = []
        for clone, characters in zip(clones, window[:-1], strict=True):
            inputs.append([characters, *state])
            _, *state = clone.forward(inputs[-1])

        gradients.fill(0)
        loss, gradState = 0.0, blank_state(options, options.batch)
        for t in reversed(range(options.length)):
            error, gradPrediction = criterion(clones[t].output[0], window[t + 1])
            _, *gradState = clones[t].backward(inputs[t], [gradPrediction, *gradState])
            loss += error
        return loss / options.length, gradients.clip(-GRADIENT_LIMIT, GRADIENT_LIMIT, out=gradients)

    # Each column is a stretch of the text, so the state carries over from one window to the next.
    columns = text[: len(text) - len(text) % options.batch].reshape(options.batch, -1).T
    starts, losses = range(0, len(columns) - options.length, options.length), []
    for number in range(options.steps):
        start = starts[number % len(starts)]
        if start == 0:
            state = blank_state(options, options.batch)
        window = columns[start : start + options.length + 1]
        losses += optim.adam(partial(feval, window), weights, config)[1]
        if len(losses) == 100 or number + 1 == options.steps:
            print(f"step {number + 1}: {np.mean(losses) / np.log(2):.3f} bits a character")
            losses.clear()


def sample(step: nn.Module, first: int, options: argparse.Namespace) -> list[int]:
    drawn, state = [first], blank_state(options, 1)
    while len(drawn) < options.sample:
        prediction, *state = step.forward([np.array(drawn[-1:]), *state])
        odds = np.exp((prediction[0] - prediction.max()) / options.temperature).cumsum()
        drawn.append(int(odds.searchsorted(thnn.default_generator.uniform(0, odds[-1]))))
    return drawn


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("text", type=Path, help="a UTF-8 file to learn from")
    parser.add_argument("--steps", type=int, default=1000, help="updates of the weights")
    parser.add_argument("--layers", type=int, default=2, help="stacked LSTM layers")
    parser.add_argument("--width", type=int, default=128, help="cells in each layer")
    parser.add_argument("--batch", type=int, default=32, help="stretches of text read side by side")
    parser.add_argument(
        "--length", type=int, default=32, help="characters to backpropagate through"
    )
    parser.add_argument("--rate", type=float, default=3e-3, help="Adam's learning rate")
    parser.add_argument("--sample", type=int, default=500, help="characters to write at the end")
    parser.add_argument("--temperature", type=float, default=0.7, help="lower is more cautious")
    parser.add_argument("--seed", type=int, default=1, help="for the weights and the sample")
    options = parser.parse_args()
    if min(options.layers, options.width, options.batch, options.length, options.temperature) <= 0:
        parser.error("--layers, --width, --batch, --length and --temperature must be positive")
    try:
        text = options.text.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        parser.error(f"cannot read {options.text}: {error}")
    if len(text) < (least := options.batch * (options.length + 1)):
        parser.error(f"{options.text} has {len(text)} characters, and one batch needs {least}")

    thnn.manual_seed(options.seed)
    alphabet, tokens = np.unique(np.fromiter(map(ord, text), np.int32), return_inverse=True)
    step = lstm_step(len(alphabet), options.width, options.layers)
    train(step, tokens, options)
    print("".join(map(chr, alphabet[sample(step, tokens[0], options)])))


if __name__ == "__main__":
    main()
