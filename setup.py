"""The build: the C library, the generated bindings, and the extensions that link to both."""

import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT))

from tools import bindings, headers, native  # noqa: E402

GENERATED = Path("build/cython")
ROUTINES = GENERATED / "_routines.pyx"
SOURCES = {
    "thnn.backend._routines": ROUTINES,
    "thnn.backend._runtime": Path("thnn/backend/_runtime.pyx"),
    "thnn.dynamic": Path("thnn/dynamic.pyx"),
}


def write_if_changed(path: Path, text: str) -> None:
    """Leave an unchanged file alone, so that nothing made from it turns stale."""
    if not path.exists() or path.read_text("utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8")


def extension(name: str, source: Path) -> Extension:
    """Describe an extension. Those of the backend find the library in ``thnn/lib``."""
    origin = "@loader_path" if native.MACOS else "$ORIGIN"
    linked = name.startswith("thnn.backend.")
    return Extension(
        name,
        [str(source)],
        include_dirs=["include", np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        depends=["include/thnn/core.h", "include/thnn/random.h"],
        libraries=["thnn"] * linked,
        # The wrappers are long and thin: -O1 halves their build and costs nothing per call.
        extra_compile_args=["-O1", "-g0"],
        extra_link_args=[f"-Wl,-rpath,{origin}/../lib"] * linked,
    )


class BuildWithLibrary(build_ext):
    """Builds the library and the bindings first, and puts the C API into the package."""

    def run(self) -> None:
        """Build everything that is stale."""
        package = Path(self.get_ext_fullpath("thnn.dynamic")).parent
        library = native.NativeBuild().library()
        installed = package / "lib" / library.name
        installed.parent.mkdir(parents=True, exist_ok=True)
        installed.unlink(missing_ok=True)  # a running process keeps the file that it has mapped
        shutil.copy2(library, installed)
        shutil.copytree(headers.INCLUDE, package / "include", dirs_exist_ok=True)

        routines = headers.read_routines()
        write_if_changed(ROUTINES, bindings.cython_source(routines))
        write_if_changed(package / "backend/_routines.pyi", bindings.stub_source(routines))
        translated = cythonize(self.extensions, build_dir=str(GENERATED), include_path=["."])
        for ours, theirs in zip(self.extensions, translated, strict=True):
            ours.sources = theirs.sources
            ours.library_dirs.append(str(library.parent))
        self.parallel = os.cpu_count()
        super().run()


core_header = (headers.INCLUDE / "thnn/core.h").read_text("utf-8")
setup(
    version=re.findall(r'THNN_VERSION "(.*)"', core_header)[0],
    ext_modules=[extension(name, source) for name, source in SOURCES.items()],
    cmdclass={"build_ext": BuildWithLibrary},
)
