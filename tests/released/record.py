"""Saves a file of every kind with the thnn at hand: `python -m tests.released.record ARCHIVE`.

Run it on a release that changes what is stored, and name the archive after its commit.
"""

import io
import pickle
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np

import thnn
from tests.released.usage import IMAGES, PACKAGES, bowl, opened, program
from tests.support import signed
from tests.t7 import test_legacy_layers as legacy
from tests.t7.stored import load_stored, record
from tests.torch7 import RECORDED, cases, dumps
from thnn import digits, layers, nn, ops, optim, static, t7

STEPPERS = "sgd", "nag", "asgd", "adam", "adamax", "adagrad", "adadelta", "rmsprop", "rprop"


def components():
    """Yield a module or a criterion of each class, with its input."""
    for name, case in cases("modules").items():
        data = t7.load(case["path"])[case["index"]]
        kind, module, input = name.partition("/")[0], data.get("module"), data.get("input")
        if isinstance(module, nn.Criterion):
            yield kind, {"criterion": module, "arguments": [input, data.get("target", input)]}
        elif "kind" not in case:
            yield kind, {"module": module, "input": input}
    yield "JustTable", {"module": nn.JustTable(), "input": IMAGES}

    def legacy_model(name, input, **fields):
        return name, {"module": load_stored(name, **fields), "input": input}

    for case in legacy.CASES:
        name, sample = legacy_model(case.name, case.input, **case.fields)
        yield f"{name} as {type(sample['module']).__module__.split('.')[1]}", sample
    yield legacy_model("nn.GenNoise", IMAGES, num_planes=2, mult=1)
    yield legacy_model("nn.NoiseFill", IMAGES, num_noise_channels=1, mult=1)
    heads = {"maskBranch": nn.Linear(3, 5), "scoreBranch": nn.Linear(3, 1)}
    yield legacy_model("nn.DeepMask", signed(0, 2, 4), trunk=nn.Linear(4, 3), **heads)
    trunk = nn.Sequential().add(nn.Linear(4, 3)).add(nn.Linear(3, 2))
    refs = {0: nn.Linear(2, 3), 1: nn.CAddTable()}
    yield legacy_model("nn.SharpMask", signed(0, 2, 4), trunk=trunk, refs=refs, skpos=[1])
    flat, rows = nn.View(50, -1).setNumInputDims(3), nn.View(5, 10, -1).setNumInputDims(2)
    rnn = record("nn.LSTM", **legacy.recurrent_fields(4))
    net = record("nn.Sequential", modules=[nn.LookupTable(4, 5), rnn, flat, nn.Linear(3, 4), rows])
    tokens = np.array([[0, 3, 1], [2, 2, 0]])
    yield legacy_model("nn.LanguageModel", tokens, net=net, rnns=[rnn], view1=flat, view2=rows)

    twin = (layer := nn.Linear(5, 5)).clone("weight", "bias", "gradWeight", "gradBias")
    (tied := nn.Sequential().add(layer).add(nn.Tanh()).add(twin).float()).getParameters()
    tied.forward(rows := signed(0, 2, 5).astype(np.float32))
    yield "tied", {"module": tied, "input": rows}


def storable():
    """Yield what both `.t7` files and pickles can hold."""
    yield from components()
    yield "values", {"tensors": [IMAGES, IMAGES[1].T, np.arange(3)], "text": "é", 7: [True, 0.1]}
    for name in "function", "unknown_class":
        yield f"stored {name}", {"value": t7.load(RECORDED / f"format/{name}.t7")}
    yield "key", {t7.TableKey(IMAGES): 1}
    for name in STEPPERS:
        x, state = signed(0, 4), {"learningRate": 0.1, "momentum": 0.5}
        getattr(optim, name)(bowl, x, state)
        yield name, {"optimiser": name, "x": x, "state": state}


def error_of(function, *arguments):
    try:
        function(*arguments)
    except (TypeError, ValueError) as error:
        return error


def only_picklable():
    model = nn.Sequential().add(nn.SpatialConvolution(2, 3, 3, 3)).add(nn.ReLU())
    yield "frozen", {"function": nn.freeze(model, IMAGES), "arguments": [IMAGES]}
    yield "method", {"function": model.forward, "arguments": [IMAGES]}
    first = nn.Identity()()
    parts = nn.SplitTable(0)(nn.JustTable()(first).split(1)).annotate(name="rows").split(3)
    yield "nodes", {"nodes": (first, nn.CAddTable()(parts)), "input": IMAGES}
    halves = ops.split(layers.variable("x"), sections=2, axis=1)
    yield "symbol", {"symbol": ops.tanh(halves[0]) * halves[1], "inputs": {"x": IMAGES}}
    trainer = nn.StochasticGradient(nn.Linear(3, 2), nn.MSECriterion())
    yield "trainer", {"trainer": trainer, "examples": [[signed(0, 3), signed(1, 2)]]}
    x, state = signed(0, 4), {"maxIter": 1, "lineSearch": optim.lswolfe}
    optim.lbfgs(bowl, x, state)
    yield "lbfgs", {"function": sorted, "arguments": [state]}

    (generator := thnn.Generator(5)).normal()
    (confusion := optim.ConfusionMatrix(["a", "b"])).batchAdd(signed(0, 5, 2), np.arange(5) % 2)
    (logger := optim.Logger()).setNames(["loss"]).add([0.5])
    typed = static.Tensor[2, 3](signed(0, 2, 3))
    yield "generator", generator
    yield "records", [confusion, logger]
    yield "tensors", [thnn.Tensor(IMAGES).select(0, 1), typed, ops.astype(typed, dtype="uint8")]
    yield "digits", digits.Digits(np.ones((1, 28, 28), np.uint8), np.array([7]))
    yield "errors", [error_of(model.forward, IMAGES[0, 0]), error_of(t7.load, io.BytesIO(b"no"))]

    packages = [thnn, nn.tables, *(getattr(thnn, name) for name in PACKAGES)]
    values = [getattr(package, name) for package in packages for name in package.__all__]
    yield "names", {"names": list(filter(callable, values))}


def files(folder):
    thnn.manual_seed(0)
    for name, value in dict(storable()).items():
        yield f"{name}.pickle", pickle.dumps(value)
        yield f"{name}.t7", dumps(value)
        if name in ("values", "tied"):
            yield f"{name} in ASCII.t7", dumps(value, "ascii")
            yield f"{name} in protocol 0.pickle", pickle.dumps(value, 0)
    for name, value in only_picklable():
        yield f"{name}.pickle", pickle.dumps(value)
    (trained := program(training=True)).forward(**{"net.x": IMAGES})
    trained.save(folder / "saved.npz")
    yield "program.npz", (folder / "saved.npz").read_bytes()


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        zipfile.ZipFile(sys.argv[1], "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        expected = {}
        for name, data in files(Path(folder)):
            archive.writestr(name, data)
            expected[name] = opened(name, data, Path(folder))
        archive.writestr("expected", pickle.dumps(expected))
