"""Runs the C compiler: in parallel, through ccache if there is one, and only on what is stale."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MACOS = sys.platform == "darwin"
OPENMP_PROBE = "#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }\n"
# Without these, ccache passes over every file that uses a precompiled header.
CCACHE_SETTINGS = {"CCACHE_SLOPPINESS": "pch_defines,time_macros"}


def words(variable: str, default: str = "") -> list[str]:
    """Split an environment variable as a shell would."""
    return shlex.split(os.environ.get(variable) or default)


def write_if_changed(path: Path, text: str) -> Path:
    """Leave an unchanged file alone, so that nothing made from it turns stale."""
    file = ROOT / path
    if not file.exists() or file.read_text("utf-8") != text:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, "utf-8")
    return path


def run(command: list[str]) -> None:
    """Run a compiler, which prints its own diagnosis if it fails."""
    if subprocess.run(command, cwd=ROOT, env=CCACHE_SETTINGS | os.environ, check=False).returncode:
        raise SystemExit(f"failed: {shlex.join(command)}")


def is_stale(product: Path, sources: list[Path]) -> bool:
    """Tell whether a product is missing, or older than one of its sources."""
    if not product.exists():
        return True
    made = product.stat().st_mtime_ns
    return any(not source.exists() or source.stat().st_mtime_ns > made for source in sources)


def dependencies(product: Path) -> list[Path]:
    """Return the files that the compiler read when it last made an object."""
    listing = product.with_suffix(".d")
    if not listing.exists():
        return [listing]
    rule = listing.read_text("utf-8").replace("\\\n", " ")
    return [ROOT / name for name in rule.partition(": ")[2].split()]


def show_progress(what: str, done: int, total: int) -> None:
    """Keep one line current on a terminal, and elsewhere print one for each tenth."""
    line = f"compiling {what}: {done} of {total}"
    if sys.stdout.isatty():
        print(f"\r{line}", end="\n" if done == total else "", flush=True)
    elif 10 * done // total > 10 * (done - 1) // total:
        print(line, flush=True)


class Compiler:
    """The one in ``CC``, with ``CFLAGS`` and ``THNN_CFLAGS``. Paths are relative to the root."""

    def __init__(self) -> None:
        self.program = words("CC", "cc")
        self.flags = [*words("CFLAGS"), *words("THNN_CFLAGS")]
        self.link_flags = words("LDFLAGS")

    def probe(self, *options: str, source: str = "") -> subprocess.CompletedProcess[str]:
        """Try the compiler on a text."""
        command = [*self.program, *self.flags, "-xc", "-", *options]
        return subprocess.run(command, input=source, text=True, capture_output=True, check=False)

    def has_openmp(self) -> bool:
        """Tell whether a program that uses OpenMP links."""
        options = "-fopenmp", *self.link_flags, "-o", os.devnull
        return self.probe(*options, source=OPENMP_PROBE).returncode == 0

    def macros(self, *options: str) -> set[str]:
        """Return the names that tell which compiler this is, and which machine it targets."""
        return set(re.findall(r"#define (\w+)", self.probe("-dM", "-E", *options).stdout))

    def compile(self, what: str, products: dict[Path, list[str]]) -> None:
        """Bring each product up to date, given its options and its source."""
        cache = ["ccache"] if shutil.which("ccache") and "ccache" not in self.program else []
        commands = [
            [*cache, *self.program, *options, *self.flags, "-MMD", "-c", "-o", str(product)]
            for product, options in products.items()
            if is_stale(ROOT / product, dependencies(ROOT / product))
        ]
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            for done, _ in enumerate(pool.map(run, commands), 1):
                show_progress(what, done, len(commands))

    def link(self, library: Path, objects: list[Path], options: list[str]) -> None:
        """Bring a shared library up to date."""
        if is_stale(ROOT / library, [ROOT / each for each in objects]):
            (ROOT / library).parent.mkdir(exist_ok=True)
            naming = "-Wl,-install_name,@rpath/" if MACOS else "-Wl,-soname,"
            options = [*options, "-shared", naming + library.name, *self.flags, "-o", str(library)]
            run([*self.program, *options, *map(str, objects), *self.link_flags, "-lm"])
