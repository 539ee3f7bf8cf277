"""Results are never overwritten, and yet their memory is recycled."""

import tracemalloc
import weakref

import numpy as np
import pytest

from tests.support import signed
from thnn import Tensor, nn, optim
from thnn._memory import KEPT_OF_A_RESULT


def convnet(inplace):
    net = nn.Sequential().add(nn.SpatialConvolution(3, 16, 3, 3, 1, 1, 1))
    net.add(nn.SpatialBatchNormalization(16)).add(nn.ReLU(inplace))
    net.add(nn.Dropout(0.2, False, inplace)).add(nn.SpatialMaxPooling(2, 2))
    net.add(nn.View(4096)).add(nn.Linear(4096, 200)).add(nn.Tanh())
    return net.add(nn.LogSoftMax())


@pytest.mark.parametrize(
    "hold",
    [
        lambda a: a,
        lambda a: a[1:].T,
        lambda a: a.base,
        lambda a: a.view(np.int64),
        lambda a: np.lib.stride_tricks.as_strided(a),
        memoryview,
        np.from_dlpack,
        Tensor,
    ],
)
def test_any_kind_of_view_protects_a_result(hold):
    module = nn.Tanh()
    held = hold(module.forward(signed(0, 3, 4)))
    before = np.array(held)
    for seed in range(1, 5):
        module.forward(signed(seed, 3, 4))
    assert np.array_equal(held, before)


def test_every_layers_results_can_be_collected():
    net, criterion, held = convnet(False), nn.ClassNLLCriterion(), []
    for seed, batch in enumerate([2, 2, 3, 2, 2]):
        x, labels = signed(seed, batch, 3, 32, 32), np.arange(batch) + seed
        criterion.forward(net.forward(x), labels)
        net.backward(x, criterion.backward(net.output, labels))
        results = [a for m in net.listModules() for a in (m.output, m.gradInput)]
        held += [(a, a.copy()) for a in (*results, criterion.gradInput)]
    assert all(np.array_equal(array, snapshot) for array, snapshot in held)


def test_a_module_may_be_fed_its_own_output():
    module, x = nn.Linear(40, 40), signed(0, 40)
    module.forward(x)
    expected = module.weight @ module.output + module.bias
    np.testing.assert_allclose(module.forward(module.output), expected, atol=1e-12)


def test_memory_that_nobody_holds_is_reused_and_aligned():
    module = nn.Sequential().add(nn.Tanh())
    module.forward(np.ones(1000))
    storage = weakref.ref(module.output.base)
    for size in 1000, 10, 1000:
        assert module.forward(np.ones(size)).base is storage()
    assert module.output.ctypes.data % 64 == 0


def test_collected_results_are_not_hoarded():
    module = nn.Tanh()
    results = [module.forward(np.ones(10)) for _ in range(20)]
    storages = [weakref.ref(result.base) for result in results]
    del results
    assert sum(storage() is not None for storage in storages) == KEPT_OF_A_RESULT
    module.clearState()
    assert all(storage() is None for storage in storages)


@pytest.mark.parametrize("inplace", [False, True])
def test_a_warm_training_step_allocates_no_large_block(inplace):
    net, criterion = convnet(inplace), nn.ClassNLLCriterion()
    weights, gradients = net.getParameters()
    x, labels, config = signed(0, 32, 3, 32, 32), np.arange(32), {"momentum": 0.9}

    def loss(_):
        net.zeroGradParameters()
        value = criterion.forward(net.forward(x), labels)
        net.backward(x, criterion.backward(net.output, labels))
        return value, gradients

    for _ in range(2):
        optim.sgd(loss, weights, config)
    tracemalloc.start()
    for _ in range(3):
        optim.sgd(loss, weights, config)
        net.updateParameters(1e-3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 2  # x is the smallest of the images, and sgd's scratch is far smaller
