"""The installed headers and library, as a C program meets them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

import thnn
from tests.support import LIBRARY_PATH, ROOT
from tools.compiler import MACOS, words

INCLUDE = Path(thnn.get_include())
HEADERS = sorted(f"thnn/{path.name}" for path in (ROOT / "include/thnn").glob("*.h"))
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Wshadow", "-Werror", f"-I{INCLUDE}"]
C = [*words("CC", "cc"), "-std=c11", "-Wstrict-prototypes", *STRICT]
CXX = [*words("CXX", "c++"), "-std=c++11", *STRICT]
CONTRACT = ROOT / "tests/c/contract.c"


def output_of(*command):
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def build(compiler, source, folder):
    program, library = folder / source.stem, thnn.get_library_dir()
    linking = [f"-L{library}", f"-Wl,-rpath,{library}", "-lthnn", "-lm", "-pthread"]
    output_of(*compiler, source, *linking, *words("LDFLAGS"), "-o", program)
    return program


def test_example_learns(tmp_path):
    printed = output_of(build(C, ROOT / "examples/train_spirals.c", tmp_path))
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
    assert losses[-1] < losses[0] / 10
    assert float(printed.split()[-1]) > 0.95


def test_manual_program_prints_what_the_manual_says(tmp_path):
    manual = (ROOT / "docs/c-api.md").read_text("utf-8")
    source = tmp_path / "first.c"
    source.write_text(re.findall(r"```c\n(.*?)```", manual, re.S)[0])
    assert f"prints `{output_of(build(C, source, tmp_path)).strip()}`" in manual


def test_umbrella_header_includes_every_other():
    assert sorted(re.findall(r'#include "(.*)"', (INCLUDE / "thnn.h").read_text())) == HEADERS


@pytest.mark.parametrize("header", ["thnn.h", *HEADERS])
def test_header_stands_alone_as_strict_c11(header, tmp_path):
    source = tmp_path / "twice.c"
    source.write_text(f"#include <{header}>\n" * 2)
    output_of(*C, "-fsyntax-only", source)


@pytest.mark.skipif(not shutil.which(CXX[0]), reason="no C++ compiler")
def test_cxx_program_compiles_and_links(tmp_path):
    source = tmp_path / "main.cpp"
    source.write_text(
        "#include <thnn.h>\n"
        "int main() { return thnn_Abs_updateOutput(nullptr, nullptr) != THNN_TYPE_ERROR; }\n"
    )
    output_of(build(CXX, source, tmp_path))


def test_library_exports_the_api_and_only_thnn_symbols():
    listing = output_of("nm", *(["-gU"] if MACOS else ["-D", "--defined-only"]), LIBRARY_PATH)
    exported = {line.split()[-1].removeprefix("_" * MACOS) for line in listing.splitlines()}
    headers = "".join((INCLUDE / header).read_text("utf-8") for header in HEADERS)
    declared = set(re.findall(r"^THNN_API [^(]*?(thnn_\w+)\(", headers, re.M))
    assert {name for name in exported if not name.startswith("thnn_private_")} == declared


@pytest.fixture(scope="module")
def contract(tmp_path_factory):
    return build(C, CONTRACT, tmp_path_factory.mktemp("contract"))


@pytest.mark.parametrize("name", re.findall(r"void test_(\w+)", CONTRACT.read_text("utf-8")))
def test_contract(contract, name):
    assert output_of(contract, name) == ""


def test_teams_give_way_on_a_crowded_machine(tmp_path):
    compiler = [*words("CC", "cc"), f"-I{INCLUDE}", f"-I{ROOT / 'src_c'}"]
    assert output_of(build(compiler, ROOT / "tests/c/crowding.c", tmp_path)) == ""


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}),
        ("0::/a/b", {"cpu.max": "300000 100000"}),
        ("4:cpu,cpuacct:/a/b", {"cpu/a/cpu.cfs_quota_us": "30", "cpu/a/cpu.cfs_period_us": "10"}),
    ],
)
def test_the_quota_of_a_parent_cgroup_counts(tmp_path, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    compiler = [*words("CC", "cc"), f"-I{INCLUDE}", f"-I{ROOT / 'src_c'}"]
    program = build(compiler, ROOT / "tests/c/quota.c", tmp_path)
    assert output_of(program, tmp_path / "membership", tmp_path) == "3"
