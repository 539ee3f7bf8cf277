"""Builds ``libthnn``, the C library. It compiles in parallel, and only what is stale.

``python -m tools.native LINK`` builds it alone, and makes LINK lead to its folder.
"""

import hashlib
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
MACOS = sys.platform == "darwin"
LIBRARY = "libthnn.dylib" if MACOS else "libthnn.so"

# Contraction is off so that a result never depends on what the compiler chose to fuse.
FLAGS = [
    *("-std=gnu11", "-fPIC", "-fvisibility=hidden", "-pthread"),
    *("-ffp-contract=off", "-fno-math-errno", "-Wall", "-Wextra"),
    *("-Iinclude", "-Isrc_c"),
]
FOLDER_FLAGS = {
    "core": ["-O3"],
    "kernels": ["-O3"],
    # Entry points keep THNN's arguments, needed or not.
    "routines": ["-O2", "-Wno-unused-parameter"],
}
# On x86 GCC leaves each vector's polynomial in one long chain, and the CPU cannot look far enough
# ahead to overlap them. Across blocks it would hoist prefetches that streaming stores must not get.
INTERLEAVED = {f"src_c/kernels/{name}.c" for name in ("activation", "criterion", "softmax")}
INTERLEAVE = ["-fschedule-insns", "-fsched-pressure", "-fno-sched-interblock"]
AVX2 = ["-mavx2", "-mfma"]
ISA_FLAGS = {
    "x86_64": {
        "baseline": [],
        "avx2": AVX2,
        "avx512": [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"],
    },
    "aarch64": {"baseline": [], "neon": []},
}
OPENMP_PROBE = "#include <omp.h>\nint main(void) { return !omp_get_max_threads(); }\n"


def words(variable: str, default: str = "") -> list[str]:
    """Split an environment variable as a shell would."""
    return shlex.split(os.environ.get(variable) or default)


def run(command: list[str]) -> None:
    """Run a compiler, which prints its own diagnosis if it fails."""
    if subprocess.run(command, cwd=ROOT, check=False).returncode:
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


class NativeBuild:
    """One configuration of the library.

    It follows ``CC``, ``CFLAGS`` and ``LDFLAGS``. ``THNN_CFLAGS`` adds flags that the Python
    extensions do not get, and ``THNN_OPENMP=0`` asks for a serial library.
    """

    def __init__(self) -> None:
        self.compiler = words("CC", "cc")
        self.flags = [*words("CFLAGS"), *words("THNN_CFLAGS")]
        self.openmp = ["-fopenmp"] if self.has_openmp() else []
        settings = repr([self.compiler, self.openmp, self.flags, words("LDFLAGS")])
        settings += repr([FLAGS, FOLDER_FLAGS, ISA_FLAGS, sorted(INTERLEAVED), INTERLEAVE])
        self.folder = ROOT / "build" / f"native-{hashlib.sha256(settings.encode()).hexdigest()[:8]}"

    def has_openmp(self) -> bool:
        """Probe for OpenMP, and say so if the library will be serial."""
        command = [*self.compiler, *self.flags, "-fopenmp", "-xc", "-", *words("LDFLAGS")]
        if os.environ.get("THNN_OPENMP") != "0":
            probe = subprocess.run(
                [*command, "-o", os.devnull],
                input=OPENMP_PROBE,
                text=True,
                capture_output=True,
                check=False,
            )
            if probe.returncode == 0:
                return True
        print("thnn: building without OpenMP; the library will use one thread", file=sys.stderr)
        return False

    def predefined_macros(self) -> str:
        """Return the text that tells which compiler this is, and which machine it targets."""
        probe = [*self.compiler, *self.flags, "-dM", "-E", "-xc", os.devnull]
        return subprocess.run(probe, text=True, capture_output=True, check=True).stdout

    def kernel_variants(self) -> dict[str, list[str]]:
        """Return the flags of each ISA and dtype for the machine that the compiler targets."""
        macros = self.predefined_macros()
        targeted = (isas for machine, isas in ISA_FLAGS.items() if f"__{machine}__" in macros)
        return {
            f"-{isa}-f{bits}": [
                *flags,
                *(f"-DTHNN_TARGET={isa}", f"-DTHNN_TARGET_{isa.upper()}", f"-DTHNN_BITS={bits}"),
            ]
            for isa, flags in next(targeted, {"baseline": []}).items()
            for bits in (32, 64)
        }

    def compile_commands(self) -> dict[Path, list[str]]:
        """Return the command that makes each object."""
        commands = {}
        interleave = [] if "__clang__" in self.predefined_macros() else INTERLEAVE
        for folder, folder_flags in FOLDER_FLAGS.items():
            variants = self.kernel_variants() if folder == "kernels" else {"": []}
            for source in sorted(ROOT.glob(f"src_c/{folder}/**/*.c")):
                name = source.relative_to(ROOT)
                tuning = [*folder_flags, *(interleave if name.as_posix() in INTERLEAVED else [])]
                for suffix, flags in variants.items():
                    product = self.folder / f"{'-'.join(name.with_suffix('').parts[1:])}{suffix}.o"
                    commands[product] = [
                        *(*self.compiler, *FLAGS, *tuning, *self.openmp, *flags),
                        *(*self.flags, "-MMD", "-c", str(name), "-o", str(product)),
                    ]
        return commands

    def library(self) -> Path:
        """Bring the library up to date, and return its path."""
        self.folder.mkdir(parents=True, exist_ok=True)
        commands = self.compile_commands()
        stale = [
            made for product, made in commands.items() if is_stale(product, dependencies(product))
        ]
        if stale:
            print(f"compiling {len(stale)} of the {len(commands)} objects of {LIBRARY}", flush=True)
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(run, stale))

        library = self.folder / LIBRARY
        if is_stale(library, list(commands)):
            naming = f"-Wl,-install_name,@rpath/{LIBRARY}" if MACOS else f"-Wl,-soname,{LIBRARY}"
            options = [*self.openmp, "-shared", "-pthread", naming, *self.flags]
            objects = [str(product) for product in commands]
            run([*self.compiler, *options, *objects, *words("LDFLAGS"), "-lm", "-o", str(library)])
        return library


if __name__ == "__main__":
    link, folder = Path(sys.argv[1]), NativeBuild().library().parent
    link.unlink(missing_ok=True)
    link.symlink_to(folder)
