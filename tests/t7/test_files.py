"""Where `save` writes and `load` reads, and what they make of Python's values."""

import gzip
import io
import os
import pickle
import stat

import numpy as np
import pytest

import thnn
from tests.torch7 import dumps, loads
from thnn import nn, t7


@pytest.fixture
def path(tmp_path):
    t7.save(tmp_path / "model.t7", "old")
    return tmp_path / "model.t7"


def assert_untouched(path):
    assert t7.load(path) == "old"
    assert list(path.parent.iterdir()) == [path]


class Custom(nn.Linear):
    pass


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        ({1, 2}, TypeError, "cannot hold set"),
        (np.ones(2, complex), TypeError, "no tensor of complex128"),
        (Custom(1, 1), TypeError, "Custom is not a class of thnn.nn"),
        (2**53 + 1, ValueError, "exactly"),
        ({None: 1}, ValueError, "None as a key"),
        ({np.nan: 1}, ValueError, "nan as a key"),
    ],
)
def test_what_cannot_be_saved_writes_nothing(path, value, error, message):
    for target in path, (file := io.BytesIO()):
        with pytest.raises(error, match=message):
            t7.save(target, [np.ones(3), value])
    assert_untouched(path)
    assert file.getvalue() == b""


def test_a_failing_disk_leaves_the_old_file(path, monkeypatch):
    def fail(descriptor):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="no space left"):
        t7.save(path, "new")
    assert_untouched(path)


def test_replacing_keeps_links_and_permissions(path):
    path.chmod(0o640)
    (link := path.with_name("latest.t7")).symlink_to(path)
    t7.save(str(link), "new")
    assert (t7.load(path), link.is_symlink()) == ("new", True)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent.model\.t7"):
        t7.save(tmp_path / "absent" / "model.t7", 1)


def test_wrong_arguments(path):
    with pytest.raises(TypeError, match="expected a path or a binary file"):
        t7.save(nn.Tanh(), path)
    with pytest.raises(TypeError, match="expected a path or a binary file"):
        t7.load(io.StringIO("0\n"))
    with pytest.raises(ValueError, match="'binary' or 'ascii'"):
        t7.save(path, 1, "text")


@pytest.mark.parametrize("format", ["binary", "ascii"])
@pytest.mark.parametrize("opener", [open, gzip.open])
def test_values_follow_one_another_in_a_file(path, opener, format):
    long = np.arange(300_000, dtype=np.int32)
    with opener(path, "wb") as file:
        for value in long, "end":
            t7.save(file, value, format)
    with opener(path, "rb") as file:
        np.testing.assert_array_equal(t7.load(file), long, strict=True)
        assert t7.load(file) == "end"


def test_pipes():
    reading, writing = os.pipe()
    with os.fdopen(writing, "wb", buffering=0) as file:
        t7.save(file, [1, "two"])
    with os.fdopen(reading, "rb") as file:
        assert t7.load(file) == [1, "two"]


GRID = np.arange(12.0).reshape(3, 4)


@pytest.mark.parametrize("format", ["binary", "ascii"])
@pytest.mark.parametrize(
    "array",
    [
        GRID[::-1, ::2],
        GRID.astype(">f4"),
        np.asfortranarray(GRID)[1:],
        np.broadcast_to(GRID[1], (2, 4)),
        GRID.view(np.int64)[1],
        GRID > 4,
        np.frombuffer(bytes(range(17)), np.int16, 8, 1),
        np.rec.fromarrays([GRID[0], GRID[1].astype(np.int8)])["f0"],
        thnn.Tensor(GRID),
    ],
)
def test_any_layout_is_saved(array, format):
    np.testing.assert_array_equal(loads(dumps(array, format)), np.asarray(array))


def test_python_values_become_lua_values():
    value = (np.float32(0.5), np.array(3), np.True_, {"gone": None, "pair": (1, 2)})
    assert repr(loads(dumps(value))) == "[0.5, 3, True, {'pair': [1, 2]}]"


def test_keys_that_a_dict_cannot_take():
    table, array = [1], np.ones(2)
    keyed = {t7.TableKey(table): "table", t7.TableKey(array): "array", t7.TableKey(True): "true"}
    table, array, keyed = loads(dumps([table, array, keyed | {1: "one"}]))
    assert [keyed[t7.TableKey(key)] for key in (table, array, True)] == ["table", "array", "true"]
    assert keyed[1] == "one"


def test_placeholders_pickle():
    unknown = pickle.loads(pickle.dumps(t7.UnknownObject("my.Data", 3, {"size": 4})))
    assert (unknown.typename, unknown.version, unknown.size) == ("my.Data", 3, 4)
