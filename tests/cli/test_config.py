import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import thnn
from tests.support import ROOT
from tools.compiler import words


def runs_the_example(flags):
    source = ROOT / "examples/train_spirals.c"
    command = [*words("CC", "cc"), source, *shlex.split(flags), "-lm", *words("LDFLAGS")]
    subprocess.run([*command, "-o", "spirals"], check=True)
    return b"loss" in subprocess.check_output("./spirals")


def test_its_flags_build_a_program(command):
    assert runs_the_example(command("config --cflags --libs"))


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="no pkg-config")
def test_pkg_config_builds_a_program(command):
    environment = os.environ | {"PKG_CONFIG_PATH": command("config --pkgconfig-dir").strip()}

    def ask(*options):
        return subprocess.check_output(["pkg-config", *options, "thnn"], env=environment, text=True)

    assert ask("--modversion").strip() == thnn.__version__
    assert runs_the_example(ask("--cflags", "--libs"))


@pytest.mark.parametrize(
    ("option", "file"),
    [("cmake-dir", "thnnConfig.cmake"), ("torch7", "switch.lua"), ("aten", "libTHNN.so")],
)
def test_folders(command, option, file):
    assert Path(command(f"config --{option}").strip(), file).is_file()


def test_it_needs_an_option(command):
    assert "--cflags" in command.error("config")
