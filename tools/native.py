"""Builds ``libthnn``, the C library.

``python -m tools.native [LINK]`` builds it alone, and makes LINK lead to its folder.
"""

import hashlib
import os
import sys
from pathlib import Path

from tools import activations, headers, th
from tools.compiler import MACOS, ROOT, Compiler, write_if_changed

# Programs are linked by the first name, and then ask for the second. Its number never changes while
# released programs still run.
LIBRARY, SONAME = ("libthnn.dylib", "libthnn.0.dylib") if MACOS else ("libthnn.so", "libthnn.so.0")
ORIGIN = "@loader_path" if MACOS else "$ORIGIN"
GENERATED = Path("build/generated")

# Contraction is off so that a result never depends on what the compiler chose to fuse.
FLAGS = [
    *("-std=gnu11", "-fPIC", "-fvisibility=hidden"),
    *("-ffp-contract=off", "-fno-math-errno", "-Wall", "-Wextra"),
    *("-Iinclude", "-Isrc_c"),
]
FOLDER_FLAGS = {
    "core": ["-O3"],
    "kernels": ["-O3"],
    # Entry points keep THNN's arguments, needed or not.
    "routines": ["-O2", "-Wno-unused-parameter"],
    "th": ["-O2"],
}
# Kernels that only plan, or that spell out their vectors and variants. -O3 copies their loops, and
# gains nothing by it.
PLAINLY_OPTIMISED = {
    *("activation", "criterion", "softmax", "map", "normalization", "grid_sample"),
    *(
        "gemm",
        "multiply_block",
        "dot_block",
        "convolution",
        "direct_forward",
        "packed",
        "scatter",
        "product",
    ),
    *("direct", "direct_weights", "depthwise", "walk", "stencil", "tiling", "formulas", "epilogue"),
    *("blend", "pixels", "transpose", "sequence", "inverted", "windows", "local_response"),
    *("cells", "filters", "tiles", "forward", "weights", "recurrent", "index_linear", "long_sum"),
    *("attention", "row_norm", "running_sum"),
}
# On x86 GCC leaves each vector's polynomial in one long chain, and the CPU cannot look far enough
# ahead to overlap them. Across blocks it would hoist prefetches that streaming stores must not get.
INTERLEAVED = {"activation", "attention", "criterion", "softmax"}
INTERLEAVE = ["-fschedule-insns", "-fsched-pressure", "-fno-sched-interblock"]
# These passes take a tenth of GCC's time, and make no kernel but pooling faster on x86.
IDLE_PASSES = [
    *("-fno-code-hoisting", "-fno-crossjumping", "-fno-tree-tail-merge", "-fno-ipa-icf"),
    *("-fno-rerun-cse-after-loop", "-fno-store-merging", "-fno-schedule-insns2"),
]
AVX2 = ["-mavx2", "-mfma"]
ISA_FLAGS = {
    "x86_64": {
        "baseline": [],
        "avx2": AVX2,
        "avx512": [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl"],
    },
    "aarch64": {"baseline": [], "neon": []},
}


def sources_in(folder: str) -> list[Path]:
    """Return the C files of a folder of ``src_c``."""
    return [path.relative_to(ROOT) for path in sorted(ROOT.glob(f"src_c/{folder}/**/*.c"))]


class NativeBuild:
    """One configuration of the library, which has a folder of its own.

    ``THNN_OPENMP=0`` asks for a serial library, and ``THNN_ONE_ISA=1`` for one that holds only the
    kernels for this CPU, unless the others have been built before.
    """

    def __init__(self) -> None:
        self.compiler = Compiler()
        threaded = os.environ.get("THNN_OPENMP") != "0" and self.compiler.has_openmp()
        if not threaded:
            print("thnn: building without OpenMP; the library will use one thread", file=sys.stderr)
        self.threading = ["-pthread", "-fopenmp"] if threaded else ["-pthread"]
        macros = self.compiler.macros()
        self.is_gcc = "__clang__" not in macros
        targeted = (isas for machine, isas in ISA_FLAGS.items() if f"__{machine}__" in macros)
        self.isas = next(targeted, {"baseline": []})

        settings = repr([vars(self.compiler), self.threading]) + Path(__file__).read_text("utf-8")
        self.folder = Path(f"build/native-{hashlib.sha256(settings.encode()).hexdigest()[:8]}")

    def own_isa(self) -> str:
        """Return the ISA that the library would choose on this machine."""
        macros = self.compiler.macros("-march=native")
        usable = [
            isa
            for isa, flags in self.isas.items()
            if all(f"__{flag.removeprefix('-m').upper()}__" in macros for flag in flags)
        ]
        return os.environ["THNN_ISA"] if os.environ.get("THNN_ISA") in usable else usable[-1]

    def tuning(self, source: Path) -> list[str]:
        """Return the flags that a kernel gets beyond those of its folder."""
        if "kernels" not in source.parts:
            return []
        flags = ["-O2"] if source.stem in PLAINLY_OPTIMISED else []
        if self.is_gcc and "avx2" in self.isas and source.stem != "pool":
            flags += IDLE_PASSES
        return [*flags, *INTERLEAVE] if self.is_gcc and source.stem in INTERLEAVED else flags

    def objects(self, sources: list[Path], variant: str, *flags: str) -> dict[Path, list[str]]:
        """Return the options that make an object of each source."""
        made = {}
        for source in sources:
            product = self.folder / f"{'-'.join(source.with_suffix('').parts[1:])}{variant}.o"
            made[product] = [*FLAGS, *self.threading, *flags, *self.tuning(source), str(source)]
        return made

    def precompiled_headers(self, isa: str, flags: list[str]) -> list[str]:
        """Return the options for reading the system's headers, parsed once for all kernels."""
        if not self.is_gcc:
            return []
        names = ["math.h", "string.h", *(["immintrin.h"] if self.isas[isa] else [])]
        text = "".join(f"#include <{name}>\n" for name in names)
        header = write_if_changed(self.folder / f"{isa}.h", text)
        options = [*FLAGS, *self.threading, *flags, str(header)]
        self.compiler.compile(f"the headers for {isa}", {header.with_suffix(".h.gch"): options})
        return ["-include", str(header)]

    def kernels(self, isa: str) -> dict[Path, list[str]]:
        """Return the objects of one ISA, in both dtypes."""
        flags = [*FOLDER_FLAGS["kernels"], *self.isas[isa]]
        flags += self.precompiled_headers(isa, flags)
        flags += [f"-DTHNN_TARGET={isa}", f"-DTHNN_TARGET_{isa.upper()}"]
        made = {}
        for bits in 32, 64:
            sources = sources_in("kernels")
            made |= self.objects(sources, f"-{isa}-f{bits}", *flags, f"-DTHNN_BITS={bits}")
        return made

    def library(self) -> Path:
        """Bring the library up to date, and return its path."""
        (ROOT / self.folder).mkdir(parents=True, exist_ok=True)
        library, isas, variant, target = self.folder / SONAME, list(self.isas), "", []
        if os.environ.get("THNN_ONE_ISA") == "1" and not (ROOT / library).exists():
            isa = self.own_isa()
            library, isas = self.folder / isa / SONAME, [isa]
            variant, target = f"-{isa}", [f"-DTHNN_TARGET={isa}"]

        entry_points = activations.entry_points_source(headers.read_routines())
        routines = [
            *sources_in("routines"),
            write_if_changed(GENERATED / "formulas.c", entry_points),
        ]
        objects = {}
        for isa in isas:
            objects |= self.kernels(isa)
        objects |= self.objects(sources_in("core"), variant, *FOLDER_FLAGS["core"], *target)
        objects |= self.objects(routines, variant, *FOLDER_FLAGS["routines"], *target)
        self.compiler.compile(f"{LIBRARY} for {', '.join(isas)}", objects)
        self.compiler.link(library, list(objects), self.threading)
        link(ROOT / library.with_name(LIBRARY), Path(SONAME))
        return ROOT / library

    def drop_ins(self, library: Path) -> dict[str, Path]:
        """Bring each host's ``libTHNN`` up to date, and return their paths."""
        shared = self.objects(sources_in("th"), "", *FOLDER_FLAGS["th"])
        routines, libraries = headers.read_routines(), {}
        # The entry points only pass arguments on, and optimising them would double their build.
        entry_points = [
            write_if_changed(GENERATED / f"{h.name}.c", th.source(routines, h)) for h in th.HOSTS
        ]
        own = self.objects(entry_points, "", "-O0", "-Wno-unused-parameter")
        self.compiler.compile("the drop-in libraries", shared | own)
        options = [*self.threading, f"-Wl,-rpath,{ORIGIN}/../..", "-ldl"]
        for host, product in zip(th.HOSTS, own, strict=True):
            libraries[host.name] = ROOT / self.folder / host.name / "libTHNN.so"
            self.compiler.link(libraries[host.name], [product, *shared, library], options)
        return libraries


def link(path: Path, target: Path) -> None:
    """Make a symbolic link, in the place of whatever is there."""
    path.unlink(missing_ok=True)
    path.symlink_to(target)


if __name__ == "__main__":
    folder = NativeBuild().library().parent
    for name in sys.argv[1:]:
        link(Path(name), folder)
