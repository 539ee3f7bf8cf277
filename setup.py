"""The build: the C library, the generated bindings, and the extensions that link to both."""

import os
import sys
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT))

from tools import bindings, headers, install, native  # noqa: E402
from tools.compiler import write_if_changed  # noqa: E402

FUNCTIONS = native.GENERATED / "functions.h"
TAPE = "thnn/backend/_tape.pxi"


def extension(name: str, *depends: str) -> Extension:
    """Describe an extension. Those of the backend find the library in ``thnn/lib``."""
    linked = name.startswith("thnn.backend.")
    return Extension(
        name,
        [f"{name.replace('.', '/')}.pyx"],
        include_dirs=[".", "include", str(native.GENERATED), np.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        depends=["include/thnn/core.h", "include/thnn/random.h", *depends],
        libraries=["thnn"] if linked else [],
        # Cython's code is long and thin: -O1 halves its build and costs nothing per call.
        extra_compile_args=["-O1", "-g0", "-fvisibility=hidden"],
        extra_link_args=[f"-Wl,-rpath,{native.ORIGIN}/../lib"] if linked else [],
    )


class BuildWithLibrary(build_ext):
    """Builds the library and the bindings first, and puts the C API into the package."""

    def run(self) -> None:
        """Build everything that is stale."""
        package = Path(self.get_ext_fullpath("thnn.dynamic")).parent
        libraries = install.install(package)

        routines = headers.read_routines(private=True)
        write_if_changed(FUNCTIONS, bindings.functions_source(routines))
        write_if_changed(package / "backend/_routines.pyi", bindings.stub_source(routines))
        translated = cythonize(self.extensions, build_dir=str(native.GENERATED), include_path=["."])
        for ours, theirs in zip(self.extensions, translated, strict=True):
            ours.sources = theirs.sources
            ours.library_dirs.append(str(libraries))
        if self.inplace:  # or an editable install would build them again, in a folder of its own
            self.build_lib = "build/extensions"
        self.parallel = os.cpu_count()
        super().run()


setup(
    version=headers.version(),
    ext_modules=[
        extension("thnn.backend._routines", str(FUNCTIONS), "tools/routine_table.h", TAPE),
        extension("thnn.dynamic"),
        extension("thnn.backend._runtime"),
    ],
    cmdclass={"build_ext": BuildWithLibrary},
)
