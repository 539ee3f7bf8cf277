"""NeuralTalk2's language model, which writes a caption for the code of an image."""

from collections.abc import Mapping
from typing import Any

import numpy as np

import thnn
from thnn import nn, ops
from thnn._typing import Array
from thnn.nn._inner import as_indices, default, misfit, typename
from thnn.t7._fields import Fields
from thnn.t7.legacy._stepping import Step, Stepping, zero_state

PADDING = -1


class CaptionModel(Stepping):
    """Takes `(N, K)` codes and `(T, N)` words, and gives `(T + 2, N, V + 1)` log-probabilities.

    The first step reads the code, and the second the token `V`, which starts and ends a caption.
    -1 pads a caption that is shorter than `T`.
    """

    _parts = "core", "lookup_table"
    _work = (*Stepping._work, "lookup_tables", "lookup_tables_inputs", "inputs", "state")
    core: nn.Module
    lookup_table: nn.Module
    vocab_size: int
    rnn_size: int
    seq_length: int
    num_layers = 1

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        raise TypeError(f"{typename(self)} can be loaded from a file, but not built")

    def _for_lua(self) -> Fields:
        return super()._for_lua() | {"clones": None, "lookup_tables": None}

    def _check_codes(self, codes: Array) -> None:
        table = self.lookup_table.weight
        self._check("the code of the images", codes, table)
        if codes.ndim != 2 or codes.shape[1] != table.shape[1]:
            raise misfit(self, "the code of the images", codes.shape, f"(N, {table.shape[1]})")

    def _check_input(self, input: Any) -> None:
        codes, words = self._table("input", input, 2)
        self._check_codes(codes)
        if self._array("input[1]", words).ndim != 2 or words.shape[1] != len(codes):
            raise misfit(self, "input[1]", words.shape, f"(T, {len(codes)})")
        as_indices(self, "input[1]", words[words != PADDING], self.vocab_size + 1)

    def _tokens(self, words: Any) -> Any:
        """Return what is looked up for each step after the first. Any word does for padding."""
        words = ops.astype(words, dtype=np.float64)
        start = ops.zeros_like(words[:1]) + self.vocab_size
        return ops.astype(ops.concatenate(start, ops.relu(words), dim=0), dtype=np.int64)

    def _first_states(self, codes: Any) -> list[Any]:
        return [zero_state(codes, self.rnn_size)] * (2 * self.num_layers)

    def _run(self, input: Any, step: Step) -> Any:
        codes, vectors = input
        states, outputs = self._first_states(codes), []
        for x in codes, *vectors:
            *states, output = step([x, *states])
            outputs.append(output)
        return ops.stack(*outputs)

    def _run_back(self, gradOutput: Any, step_back: Step) -> Any:
        self._check("gradOutput", gradOutput, self.output)
        states = self._first_states(self.stepInputs[0][0])
        gradients = []
        for gradient in self._shaped("gradOutput", gradOutput, self.output.shape)[::-1]:
            gradInput, *states = step_back([*states, gradient])
            gradients.append(gradInput)
        return [gradients[-1], np.empty(0, gradOutput.dtype)]

    def updateOutput(self, input: Any) -> Any:
        self._check_input(input)
        codes, words = input
        return super().updateOutput([codes, self.lookup_table.forward(self._tokens(words))])

    def _train_table(self, method: str, words: Array, factor: float) -> None:
        gradVectors = np.stack([clone.gradInput[0] for clone in self.clones[1:]])
        getattr(self.lookup_table, method)(self._tokens(words), gradVectors, factor)

    def accGradParameters(self, input: Any, gradOutput: Any, scale: float | None = 1) -> None:
        super().accGradParameters(input, gradOutput, scale)
        self._train_table("accGradParameters", input[1], default(scale, 1))

    def accUpdateGradParameters(self, input: Any, gradOutput: Any, lr: float) -> None:
        super().accUpdateGradParameters(input, gradOutput, lr)
        self._train_table("accUpdateGradParameters", input[1], lr)

    # Sampling.

    def _after(self, tokens: Array, states: list[Array]) -> tuple[list[Array], Array]:
        """Return the states after these tokens, and the log-probabilities of the next."""
        *states, logprobs = self.core.forward([self.lookup_table.forward(tokens), *states])
        return states, logprobs

    def _begin(self, codes: Array) -> tuple[list[Array], Array]:
        states = self.core.forward([codes, *self._first_states(codes)])[:-1]
        return self._after(np.full(len(codes), self.vocab_size), states)

    def _blank_captions(self, codes: Array) -> tuple[Array, Array]:
        self._check_codes(codes)
        shape = self.seq_length, len(codes)
        return np.full(shape, PADDING, np.int64), np.zeros(shape, codes.dtype)

    def sample(self, imgs: Array, opt: Mapping[str, Any] | None = None) -> tuple[Array, Array]:
        """Return `(seq_length, N)` words for `(N, K)` codes, and the log-probability of each.

        A caption ends at its first `vocab_size`. `opt` may have `beam_size`, or else each word is
        the likeliest. With a `sample_max` of 0 words are drawn instead, at a `temperature`.
        """
        opt = opt or {}
        greedy, temperature = opt.get("sample_max", 1), opt.get("temperature", 1)
        if greedy and self._count("beam_size", opt.get("beam_size", 1)) > 1:
            return self.sample_beam(imgs, opt)
        if not greedy and not self._real("temperature", temperature) > 0:
            raise ValueError(f"{typename(self)}: temperature is {temperature}, expected over 0")
        words, scores = self._blank_captions(imgs)
        states, logprobs = self._begin(imgs)
        for time in range(self.seq_length):
            if time:
                states, logprobs = self._after(words[time - 1], states)
            words[time] = logprobs.argmax(1) if greedy else drawn(logprobs / temperature)
            scores[time] = logprobs[np.arange(len(imgs)), words[time]]
        return words, scores

    def sample_beam(self, imgs: Array, opt: Mapping[str, Any] | None = None) -> tuple[Array, Array]:
        """Like `sample`, by a search that keeps the `beam_size` best beginnings, by default 10."""
        size = self._count("beam_size", (opt or {}).get("beam_size", 10))
        words, scores = self._blank_captions(imgs)
        for image in range(len(imgs)):
            best, logprobs = self._search(imgs[image : image + 1], size)
            words[: len(best), image], scores[: len(best), image] = best, logprobs
        return words, scores

    def _search(self, code: Array, size: int) -> tuple[Array, Array]:
        """Return the best caption for one image. As in Lua, a beam that ends keeps its place."""
        states, logprobs = self._begin(code)
        words, scores = np.empty((1, 0), np.int64), np.empty((1, 0))
        best, caption = -np.inf, (words[0], scores[0])
        for length in range(1, self.seq_length + 1):
            totals = (scores.sum(1, keepdims=True) + logprobs).ravel()
            kept = np.argpartition(-totals, min(size, totals.size) - 1)[:size]
            beams, tokens = np.divmod(kept, logprobs.shape[1])
            words = np.column_stack([words[beams], tokens])
            scores = np.column_stack([scores[beams], logprobs[beams, tokens]])
            for beam in np.flatnonzero((tokens == self.vocab_size) | (length == self.seq_length)):
                if totals[kept[beam]] > best:
                    best, caption = totals[kept[beam]], (words[beam], scores[beam])
            if best >= totals.max():  # a longer caption can only be less likely
                break
            states, logprobs = self._after(tokens, [state[beams] for state in states])
        return caption


def drawn(scores: Array) -> Array:
    """Return a column for each row, by the softmax of its scores and from Torch's stream."""
    return thnn.default_generator.multinomial(ops.softmax(scores, axis=1), 1, True)[:, 0]
