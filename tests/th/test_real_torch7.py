"""With `TH` set to the command of a real Torch7, such as `th`, these run in it."""

import os
import subprocess

import pytest

from tests.th.host import HERE, folder_of
from tools.compiler import words

pytestmark = pytest.mark.skipif(not words("TH"), reason="TH names no Torch7 interpreter")


def run(*arguments, switched=True):
    switch = {"LUA_INIT": f"@{folder_of('torch7')}/switch.lua"} if switched else {}
    process = subprocess.run(
        [*words("TH"), *arguments],
        env=os.environ | switch,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=1200,
        check=False,
    )
    assert process.returncode == 0, process.stdout[-3000:] + process.stderr
    return process.stdout


@pytest.mark.parametrize("switched", [False, True])
def test_the_variable_switches(switched):
    path = run(
        "-e", "require 'nn'; print(package.searchpath('libTHNN', package.cpath))", switched=switched
    )
    assert (str(folder_of("torch7")) in path) == switched


def test_its_own_suite():
    """The seed is fixed, since some of its finite differences may land on a kink."""
    assert "212 tests with 0 failures and 0 errors" in run("-e", "require 'nn'; nn.test(nil, 1)")


def test_what_its_suite_leaves_out():
    ours, theirs = (run(HERE / "compare.lua", switched=each).splitlines() for each in (True, False))
    assert len(ours) > 30
    for got, expected in zip(map(str.split, ours), map(str.split, theirs), strict=True):
        assert got[:2] == expected[:2]
        assert float(got[2]) == pytest.approx(float(expected[2]), 1e-9, 1e-9), got[0]
