"""Opens a saved file, and tells what a user would get from it, in lists of arrays and text."""

import contextlib
import inspect
import io
import pickle

import numpy as np

import thnn
from thnn import graph, layers, nn, ops, optim, t7

IMAGES = np.random.default_rng(0).normal(size=(3, 2, 6, 5))


def network():
    with layers.run_layer_builder(), layers.sequential("net"):
        x = layers.convolution(layers.variable("x"), kernel=3, num_filter=4)
        return layers.fully_connected(ops.relu(layers.batchnorm(x)), num_hidden=5)


def program(training=False):
    return graph.compile(network(), {"net.x": IMAGES.shape}, np.float64, training)


def bowl(x):
    return float(np.sum((x - 1) ** 2)), 2 * (x - 1)


def use_module(module, input):
    output = module.forward(input)
    held = [type(module).__name__, repr(module), described(output), module.parameters()[0]]
    if isinstance(module, nn.IndexLinear | nn.SparseLinear):
        return held
    return [*held, module.backward(input, output), module.parameters()[1]]


def use(sample):
    thnn.manual_seed(1)
    match sample:
        case {"module": module, "input": input}:
            return use_module(module, input)
        case {"criterion": criterion, "arguments": arguments}:
            return [criterion.forward(*arguments), criterion.backward(*arguments)]
        case {"function": function, "arguments": arguments}:
            return function(*arguments)
        case {"nodes": (first, last), "input": input}:
            return use_module(nn.gModule([first], [last]), input)
        case {"symbol": symbol, "inputs": inputs}:
            shapes = {name: x.shape for name, x in inputs.items()}
            return [str(symbol), graph.compile(symbol, shapes, np.float64).forward(**inputs)]
        case {"optimiser": name, "x": x, "state": state}:
            return getattr(optim, name)(bowl, x, state)[0]
        case {"trainer": trainer, "examples": examples}:
            with contextlib.redirect_stdout(io.StringIO()):
                trainer.train(examples)
            return trainer.module.parameters()[0]
        case {"names": values}:
            return [public_name(value) for value in values]
    return sample


def public_name(value):
    packages = [thnn, nn.tables, *filter(inspect.ismodule, map(thnn.__getattribute__, PACKAGES))]
    names = (f"{p.__name__}.{n}" for p in packages for n in p.__all__ if getattr(p, n) is value)
    return next(names)


PACKAGES = [name for name in thnn.__all__ if inspect.ismodule(getattr(thnn, name))]


def described(value):
    """Return a value as nested lists of arrays, numbers and text, which any version can read."""
    match value:
        case None | str() | bytes() | int() | float():
            return value
        case np.ndarray() | np.generic():
            return np.array(value)
        case list() | tuple():
            return [type(value).__name__, *map(described, value)]
        case dict():
            return ["dict", *map(described, value.items())]
        case thnn.Generator():
            return [value.normal(size=3), value.random()]
        case thnn.Tensor() | thnn.static.Tensor():
            return [repr(value), np.array(value)]
        case Exception():
            return [type(value).__name__, str(value)]
        case t7.LuaFunction():
            return [value.bytecode, len(value.upvalues)]
        case nn.Module() | t7.UnknownObject() | t7.TableKey():
            fields = getattr(value, "fields", {}).items()  # which may lead back to the object
            return [repr(value), *(described(f) for f in fields if isinstance(f[1], np.ndarray))]
    return [type(value).__name__, described({k: v for k, v in vars(value).items() if k[0] != "_"})]


def opened(name, data, folder):
    """Return what comes of the file `name`. A program loads by path, and so needs a folder."""
    if name.endswith(".npz"):
        (path := folder / "program.npz").write_bytes(data)
        (loaded := program()).load(path)
        return described([loaded.forward(**{"net.x": IMAGES}), loaded.parameters, loaded.state])
    return described(use(t7.load(io.BytesIO(data)) if name.endswith(".t7") else pickle.loads(data)))
