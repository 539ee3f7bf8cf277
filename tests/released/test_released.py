"""What a release saved still opens, and what is pickled now names nothing private."""

import io
import pickle
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.released.usage import opened
from tests.support import assert_close

ARCHIVES = {path.stem: zipfile.Path(path) for path in Path(__file__).parent.glob("*.zip")}
EXPECTED = {
    (release, name): expected
    for release, archive in ARCHIVES.items()
    for name, expected in pickle.loads((archive / "expected").read_bytes()).items()
}
PICKLES = [(release, name) for release, name in EXPECTED if name.endswith(".pickle")]


def assert_alike(got, expected):
    assert type(got) is type(expected)
    if isinstance(expected, list):
        for pair in zip(got, expected, strict=True):
            assert_alike(*pair)
    elif isinstance(expected, np.ndarray | float) and np.asarray(expected).dtype.kind == "f":
        assert np.asarray(got).dtype == np.asarray(expected).dtype
        assert_close(got, expected)
    else:
        np.testing.assert_array_equal(got, expected, strict=True)


@pytest.mark.parametrize(("release", "name"), EXPECTED)
def test_it_opens_and_works_as_it_did(release, name, tmp_path):
    data = (ARCHIVES[release] / name).read_bytes()
    assert_alike(opened(name, data, tmp_path), EXPECTED[release, name])


class PublicOnly(pickle.Unpickler):
    def find_class(self, module, name):
        found = super().find_class(module, name)
        if module.partition(".")[0] == "thnn":
            assert "._" not in module
            assert name in sys.modules[module].__all__, f"{module}.{name} is private"
        return found


@pytest.mark.parametrize(("release", "name"), PICKLES)
def test_pickled_again_it_names_only_what_is_public(release, name, tmp_path):
    data = pickle.dumps(pickle.loads((ARCHIVES[release] / name).read_bytes()))
    PublicOnly(io.BytesIO(data)).load()
    assert_alike(opened(name, data, tmp_path), EXPECTED[release, name])
