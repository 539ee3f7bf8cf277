"""`thnn run` on arrays."""

from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

import thnn
from tests.support import assert_close, signed
from thnn import nn, rnn, t7


@pytest.fixture
def x(command):
    np.save("x.npy", x := signed(0, 2, 3, 8, 8))
    return x.astype(np.float32)


@pytest.mark.parametrize("file", ["net.t7", "checkpoint.t7", "checkpoint.t7 --select model"])
def test_finds_the_model_and_evaluates(command, net, x, file):
    assert command(f"run {file} x.npy -o y.npy") == ""
    assert np.load("y.npy").dtype == np.float32
    assert_close(np.load("y.npy"), net.forward(x))


@pytest.mark.parametrize(("options", "count"), [("", 1), ("--train-mode", 0), ("--layer 3", 0)])
def test_freezes_once_unless_it_needs_the_layers(command, net, x, monkeypatch, options, count):
    monkeypatch.setattr(nn, "freeze", Mock(wraps=nn.freeze))
    np.save("single.npy", x[:1])
    assert command.attempt(f"run net.t7 x.npy single.npy -o out {options}")[0] == 0
    assert nn.freeze.call_count == count


def test_a_random_layer_gives_each_input_the_same_draw(command, x):
    t7.save("noise.t7", layer := nn.Dropout(stochasticInference=True))
    np.save("again.npy", x)
    assert command.attempt("run noise.t7 x.npy again.npy -o out --seed 3")[0] == 0
    thnn.manual_seed(3)
    assert_close(np.load("out/x.npy"), layer.forward(x))
    assert_close(np.load("out/again.npy"), layer.output)


def test_a_profile_is_printed_once(command, net, x):
    np.save("single.npy", x[:1])
    status, printed, _ = command.attempt("run net.t7 x.npy single.npy -o out --profile")
    assert (status, printed.count("GFLOP/s"), printed.count("convolution 3x3")) == (0, 1, 1)
    assert_close(np.load("out/x.npy"), net.forward(x))
    assert "frozen" in command.attempt("run net.t7 x.npy -o y.npy --profile --layer 3")[2]


def test_dtype(command, net, x):
    command("run net.t7 x.npy -o y.npy --dtype float64")
    assert np.load("y.npy").dtype == np.float64
    assert_close(np.load("y.npy"), net.double().forward(x.astype(np.float64)))


def test_a_model_of_mixed_types_runs_in_the_widest(command):
    net = nn.Sequential().add(nn.Linear(2, 3).float()).add(nn.Linear(3, 1))
    t7.save("mixed.t7", net)
    np.save("x.npy", np.array([1, 2], ">u2"))
    command("run mixed.t7 x.npy -o y.npy")
    assert np.load("y.npy").dtype == np.float64
    assert_close(np.load("y.npy"), net.double().forward(np.array([1.0, 2])))


def test_train_mode_gives_each_input_the_same_seed(command, net, x):
    np.save("again.npy", x)
    assert command.attempt("run net.t7 x.npy again.npy -o out --train-mode --seed 5")[0] == 0
    net.training()
    thnn.manual_seed(5)
    assert_close(np.load("out/x.npy"), net.forward(x))
    assert_close(np.load("out/again.npy"), net.output)


@pytest.mark.parametrize("options", ["", "--train-mode"])
def test_no_state_passes_from_one_input_to_the_next(command, options):
    weight, sequence = signed(0, 5, 3), signed(1, 1, 1, 2)
    fields = {"input_dim": 2, "hidden_dim": 3, "weight": weight, "bias": np.zeros(3)}
    t7.save("rnn.t7", t7.UnknownObject("nn.VanillaRNN", 1, fields | {"remember_states": True}))
    np.save("first.npy", sequence)
    np.save("second.npy", sequence)
    assert command.attempt(f"run rnn.t7 first.npy second.npy -o out {options}")[0] == 0
    assert_close(np.load("out/second.npy"), np.tanh(sequence @ weight[:2]))


def test_a_sequencer_that_remembers_starts_each_input_from_zeros(command):
    model, sequence = rnn.Sequencer(rnn.GRU(2, 3)).remember(), signed(1, 4, 1, 2)
    expected = model.forward(sequence)
    t7.save("rnn.t7", model)
    np.save("first.npy", sequence)
    np.save("second.npy", sequence)
    assert command.attempt("run rnn.t7 first.npy second.npy -o out")[0] == 0
    assert_close(np.load("out/second.npy"), expected)


def test_an_output_that_is_a_number(command):
    t7.save("loss.t7", nn.CriterionTable(nn.MSECriterion()))
    np.savez("x.npz", [1.0, 2], [1.0, 5])
    command("run loss.t7 x.npz -o y.npy")
    assert np.load("y.npy") == 4.5


def test_batch(command, net, x):
    np.save("one.npy", x[1])
    command("run net.t7 one.npy -o y.npy --batch")
    assert_close(np.load("y.npy"), net.forward(x)[1])


def test_a_layer_before_one_that_overwrites_it_and_one_that_would_fail(command, net):
    np.save("large.npy", x := signed(0, 1, 3, 9, 12).astype(np.float32))
    command("run checkpoint.t7 large.npy -o y.npy --layer model.0.1")
    expected = net.get(0).get(1).forward(net.get(0).get(0).forward(x))
    assert expected.min() < 0
    assert_close(np.load("y.npy"), expected)


@pytest.mark.parametrize(("path", "factor"), [("0", 2), ("1", 4), ("2", 8)])
def test_a_layer_that_stands_at_several_places(command, x, path, factor):
    twice = nn.MulConstant(2)
    t7.save("shared.t7", nn.Sequential().add(twice).add(twice).add(twice))
    command(f"run shared.t7 x.npy -o y.npy --layer {path}")
    assert_close(np.load("y.npy"), factor * x)


def test_several_models(command, x):
    t7.save("two.t7", {"G": nn.Sequential().add(nn.Abs()).add(nn.Sqrt()), "D": nn.Square()})
    assert command.error("run two.t7 x.npy -o y.npy").endswith("--select one of D, G")
    command("run two.t7 x.npy -o y.npy --select D")
    assert_close(np.load("y.npy"), x.astype(float) ** 2)
    command("run two.t7 x.npy -o y.npy --layer G.0")
    assert_close(np.load("y.npy"), abs(x))
    assert "not part of" in command.error("run two.t7 x.npy -o y.npy --select D --layer G.0")


def test_tables_come_out_as_they_go_in(command):
    t7.save("same.t7", nn.Identity())
    table = {"1.1": signed(0, 2), "0": signed(1, 3), "1.0": signed(2, 4)}
    np.savez("x.npz", **table)
    command("run same.t7 x.npz -o out/")
    with np.load("out/x.npz") as output:
        assert list(output) == ["0", "1.0", "1.1"]
        assert all(np.array_equal(output[name], table[name]) for name in table)
    assert "needs a .npz" in command.error("run same.t7 x.npz -o y.npy")


def test_named_arrays_go_in_their_order_and_integers_serve_as_tokens(command):
    inputs = nn.ParallelTable().add(nn.LookupTable(9, 4)).add(nn.Identity())
    t7.save("tokens.t7", nn.Sequential().add(inputs).add(nn.CSubTable()).float())
    np.savez("x.npz", tokens=np.array([8, 0], np.uint8), state=signed(0, 2, 4))
    command("run tokens.t7 x.npz -o y.npz")
    with np.load("y.npz") as output:
        assert_close(output["output"], inputs.get(0).weight[[8, 0]] - signed(0, 2, 4))


def test_many_inputs_outlast_a_bad_one(command, net, x):
    np.save("bad.npy", np.ones(3))
    np.save("single.npy", x[:1])
    status, out, err = command.attempt("run net.t7 x.npy bad.npy single.npy -o deep/out")
    assert (status, out) == (1, "")
    assert "thnn: bad.npy: layer 0.0: " in err
    assert err.endswith("100%  3 of 3\nthnn: 1 of 3 inputs failed\n")
    assert sorted(path.name for path in Path("deep/out").iterdir()) == ["single.npy", "x.npy"]
    assert_close(np.load("deep/out/x.npy"), net.forward(x))
    assert_close(np.load("deep/out/single.npy"), net.forward(x[:1]))


def test_an_unsupported_layer(command, strange):
    np.save("x.npy", np.ones(2))
    assert command.error("run strange.t7 x.npy -o y.npy").startswith("layer 1: nn.Strange")
    command("run strange.t7 x.npy -o y.npy --layer 0")
    assert_close(np.load("y.npy"), strange.get(0).forward(np.ones(2)))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("net.t7 absent.npy -o y.npy", "absent.npy: No such file"),
        ("net.t7 x.npy -o absent/y.npy", "absent/y.npy: No such file"),
        ("net.t7 x.csv -o y.npy", "x.csv: expected a name that ends in"),
        ("net.t7 x.npy -o y.txt", "y.txt: expected a name that ends in"),
        ("net.t7 x.npy -o x.npy", "would be overwritten"),
        ("net.t7 x.npy -o .", "would be overwritten"),
        ("net.t7 gaps.npz -o .", "would be overwritten"),
        ("net.t7 x.npy text.npy -o y.npy", "need a folder"),
        ("net.t7 x.npy x.npz -o out", "would both be written"),
        ("net.t7 x.npy -o y.npy --format npz", "is for a folder"),
        ("net.t7 x.npy -o y.npy --mean 1", "--mean is for images"),
        ("net.t7 text.npy -o out/", "not a file that numpy.save"),
        ("net.t7 cut.npy -o y.npy", "cannot be read"),
        ("net.t7 objects.npy -o y.npy", "cannot be read"),
        ("net.t7 complex.npy -o y.npy", "expected real numbers"),
        ("net.t7 gaps.npz -o y.npy", "not as a table is"),
        ("net.t7 x.npy -o y.npy --layer 9", "nothing at the path '9'"),
        ("net.t7 x.npy -o y.npy --layer 3.bias", "is not a layer"),
        ("checkpoint.t7 x.npy -o y.npy --select epoch", "holds no model"),
    ],
)
def test_a_refusal_changes_no_file(command, net, x, line, message):
    Path("text.npy").write_text("1 2 3")
    Path("cut.npy").write_bytes(Path("x.npy").read_bytes()[:-1])
    np.save("objects.npy", np.array([{}]))
    np.save("complex.npy", x * 1j)
    np.savez("gaps.npz", **{"0": x, "2": x})
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert message in command.error(f"run {line}")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
