"""Train an encoder and a decoder, built with thnn.rnn, to reverse strings of digits."""

import argparse

import numpy as np
from numpy.typing import NDArray

import thnn
from thnn import nn, optim, rnn

Floats = NDArray[np.float32]
Tokens = NDArray[np.int64]
PADDING, MARK, VOCABULARY = -1, 10, 11  # the mark starts and ends an answer


def examples(count: int, longest: int, generator: np.random.Generator) -> tuple[Tokens, Tokens]:
    """Return questions that are padded in front and answers that are padded behind, time first."""
    questions, answers = np.full((longest, count), PADDING), np.full((longest + 2, count), PADDING)
    for column, length in enumerate(generator.integers(1, longest + 1, count)):
        digits = generator.integers(0, 10, length)
        questions[-length:, column] = digits
        answers[: length + 2, column] = MARK, *digits[::-1], MARK
    return questions, answers


class Translator:
    """The decoder starts from the encoder's last state, and hands that state's gradient back."""

    def __init__(self, width: int) -> None:
        self.reader, self.writer = (rnn.SeqLSTM(width, width).maskZero() for _ in range(2))
        self.encoder, self.decoder = (
            nn.Sequential().add(rnn.LookupTableMaskZero(VOCABULARY, width)).add(lstm)
            for lstm in (self.reader, self.writer.remember("eval"))
        )
        scores = nn.Sequential().add(nn.Linear(width, VOCABULARY)).add(nn.LogSoftMax())
        self.decoder.add(rnn.Sequencer(rnn.MaskZero(scores, 1)))
        self.both = nn.Container().add(self.encoder).add(self.decoder).float()
        self.criterion = rnn.SequencerCriterion(rnn.MaskZeroCriterion(nn.ClassNLLCriterion(), 1))
        self.criterion.float()

    def read(self, questions: Tokens) -> None:
        self.writer.userPrevOutput = self.encoder.forward(questions)[-1]
        self.writer.userPrevCell = self.reader.cell[-1]

    def learn(self, questions: Tokens, answers: Tokens) -> float:
        """Return the loss, and add its gradients to the parameters'."""
        prompts = np.where(answers[1:] == PADDING, PADDING, answers[:-1])
        self.read(questions)
        loss, gradOutput = self.criterion(self.decoder.forward(prompts), answers[1:])
        self.decoder.backward(prompts, gradOutput)
        self.reader.gradPrevOutput = self.writer.userGradPrevOutput
        self.reader.userNextGradCell = self.writer.userGradPrevCell
        self.encoder.backward(questions, np.zeros_like(self.encoder.output))
        return float(loss)

    def answer(self, questions: Tokens) -> Tokens:
        """Take the likeliest token at each step."""
        self.both.evaluate()
        self.read(questions)
        steps = [np.full((1, questions.shape[1]), MARK)]
        for _ in range(len(questions) + 1):
            steps.append(self.decoder.forward(steps[-1]).argmax(axis=2))
        return np.concatenate(steps)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--longest", type=int, default=6, help="digits in a question")
    parser.add_argument("--width", type=int, default=48, help="units of each LSTM")
    parser.add_argument("--batch", type=int, default=32)
    parser.add_argument("--steps", type=int, default=1500)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    thnn.manual_seed(options.seed)
    generator, model = np.random.default_rng(options.seed), Translator(options.width)
    weights, gradients = model.both.getParameters()

    def feval(_weights: Floats) -> tuple[float, Floats]:
        gradients.fill(0)
        return model.learn(*examples(options.batch, options.longest, generator)), gradients

    config = {"learningRate": 0.01}
    for step in range(1, options.steps + 1):
        _, (loss,) = optim.adam(feval, weights, config)
        if step % 100 == 0:
            print(f"step {step}: loss {loss:.3f}")

    questions, answers = examples(500, options.longest, generator)
    right = ((model.answer(questions) == answers) | (answers == PADDING)).all(axis=0)
    print(f"{right.mean():.1%} right of {len(right)} further questions")


if __name__ == "__main__":
    main()
