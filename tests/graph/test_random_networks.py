"""Random networks give the plain results when frozen, with equal bits on any thread count."""

import numpy as np
import pytest

from tests.support import assert_close, signed, using_threads
from thnn import nn, ops
from thnn.ops._inner import recurrence

WIDTHS = 1, 3, 8, 17, 24, 40, 70


class Builder:
    """Each move takes images, and gives others. Equal seeds give equal networks, for any size."""

    def __init__(self, seed, dtype):
        self.random, self.dtype = np.random.default_rng(seed), dtype

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def array(self, *shape, terms=1):
        return (self.random.standard_normal(shape) / terms**0.5).astype(self.dtype)

    def layer(self, x, planes, kernel=1, groups=1, **settings):
        inputs = x.shape[1] // groups
        weight = self.array(planes, inputs, kernel, kernel, terms=inputs * kernel**2)
        bias, pad = self.pick(None, self.array(planes)), kernel // 2 * settings.get("dilate", 1)
        return ops.convolution(x, weight, bias, num_group=groups, pad=pad, **settings)

    def activation(self, x):
        return self.pick(ops.relu, ops.leaky_relu, ops.hard_tanh, ops.tanh, ops.elu, ops.copy)(x)

    def norm(self, x):
        gamma, beta, mean, deviation = self.array(4, x.shape[1])
        return ops.batch_norm(x, gamma, beta, mean, 1 + deviation**2, fix_gamma=False)

    def convolution(self, x):
        settings = self.pick({}, {}, {"stride": 2}, {"dilate": 2}, {"stride": (1, 2)})
        return self.activation(
            self.layer(x, self.pick(*WIDTHS), self.pick(1, 2, 3, 3, 5), **settings)
        )

    def transposed(self, x):
        kernel, stride = self.pick((4, 2), (3, 2), (3, 1), (3, 3))
        weight = self.array(x.shape[1], self.pick(*WIDTHS), kernel, kernel, terms=4 * x.shape[1])
        y = ops.transposed_convolution(x[:, :, :9, :12], weight, stride=stride, pad=1)
        return self.activation(self.norm(y))

    def residual(self, x):
        return self.activation(self.norm(self.layer(x, x.shape[1], self.pick(1, 3))) + x)

    def inverted(self, x):
        y = self.pick(x, self.activation(self.layer(x, self.pick(*WIDTHS))))
        settings = self.pick({}, {}, {"stride": 2}, {"dilate": 2})
        y = self.activation(self.layer(y, y.shape[1], self.pick(3, 5), y.shape[1], **settings))
        y = self.norm(self.layer(y, x.shape[1]))
        return y if settings else y + x

    def branches(self, x):
        parts = self.layer(x, self.pick(*WIDTHS), 3), self.pick(x, self.residual(x)), self.gate(x)
        return self.activation(ops.concatenate(*parts, dim=1))

    def gate(self, x):
        return x * ops.sigmoid(self.layer(ops.mean(x, axis=(2, 3), keepdims=True), x.shape[1]))

    def pooling(self, x):
        return ops.pooling(
            x, kernel=3, pad=1, stride=self.pick(1, 2), pool_type=self.pick("max", "avg")
        )

    def padding(self, x):
        widths = (0, 0), (0, 0), *map(tuple, self.random.integers(0, 3, (2, 2)).tolist())
        return ops.pad(x, widths=widths, mode=self.pick("constant", "edge"))

    def response(self, x):
        return ops.lrn(x, size=self.pick(3, 5), alpha=0.5, beta=self.pick(0.75, 0.6))

    def in_numpy(self, x):
        return self.pick(
            lambda x: ops.exp(-abs(x)),
            lambda x: x[:, ::-1],
            lambda x: ops.transpose(x, axes=(0, 1, 3, 2)),
        )(x)

    def recurrent(self, x):
        units, (samples, planes, *_) = self.pick(*WIDTHS), x.shape
        gates = units * self.pick(1, 4)
        steps = ops.transpose(ops.reshape(x, shape=(samples, planes, -1)), axes=(0, 2, 1))[:, :20]
        weights = (self.array(rows, gates, terms=2 * rows) for rows in (planes, units))
        return ops.transpose(recurrence(steps, *weights, self.array(gates)), axes=(0, 2, 1))[
            ..., None
        ]

    def network(self, x):
        moves = [self.convolution, self.transposed, self.residual, self.inverted, self.branches]
        moves += [*moves, self.gate, self.pooling, self.padding, self.response, self.in_numpy]
        values = [self.convolution(x)]
        for _ in range(self.random.integers(2, 8)):
            values.append(self.pick(*moves, self.norm, self.recurrent)(values[-1]))
        return values[-1], self.pick(*values)


@pytest.mark.parametrize("seed", range(60))
def test_like_the_plain_network(seed, isa):
    dtype, random = (np.float32, np.float64)[seed % 3 == 0], np.random.default_rng(seed)

    def network(x):
        return Builder(seed, dtype).network(x)

    planes, frozen = random.choice(WIDTHS), None
    for _ in range(2):  # the second size meets weights that were packed for the first
        x = signed(seed, random.integers(1, 4), planes, *random.integers(1, 36, 2)).astype(dtype)
        frozen = frozen or nn.freeze(network, x)
        with using_threads(1):
            serial = frozen(x)
        with using_threads(3):
            np.testing.assert_equal(frozen(x), serial)
        for got, expected in zip(serial, network(x), strict=True):
            assert_close(got, expected)
