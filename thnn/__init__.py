"""Torch's THNN kernels in C with SIMD and OpenMP, in place on NumPy arrays."""

import importlib
import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING

try:
    from thnn import _public, backend
    from thnn.backend._runtime import (
        Generator,
        build_info,
        get_num_threads,
        set_fast_convolution,
        set_num_threads,
    )
    from thnn.dynamic import Tensor
except ImportError as error:
    if not (error.name or "").startswith("thnn"):
        raise
    raise ImportError(
        f"thnn's C extension is not built in {__path__[0]}. Run `make build` in the clone and use "
        ".venv/bin/python, or start Python in another folder to use an installed thnn."
    ) from error

if TYPE_CHECKING:
    from thnn import (
        autograd,
        digits,
        distributed,
        graph,
        image,
        layers,
        nn,
        onnx,
        ops,
        optim,
        rnn,
        static,
        t7,
    )

__all__ = [
    "Generator",
    "Tensor",
    "autograd",
    "backend",
    "build_info",
    "default_generator",
    "digits",
    "distributed",
    "get_include",
    "get_library_dir",
    "get_num_threads",
    "graph",
    "image",
    "layers",
    "manual_seed",
    "nn",
    "onnx",
    "ops",
    "optim",
    "rnn",
    "set_fast_convolution",
    "set_num_threads",
    "static",
    "t7",
]

try:
    __version__: str = build_info()["version"]
except ValueError as error:
    # The command lives in this package, so it has no chance to report this itself.
    if "thnn" in map(os.path.basename, sys.orig_argv[-len(sys.argv) :][:1]):
        sys.exit(str(error))
    raise ImportError(error) from None

default_generator = Generator()
"""The stream that initial weights and dropout masks are drawn from."""


def manual_seed(seed: int) -> None:
    """Seed `default_generator`, as `torch.manualSeed` did."""
    default_generator.manual_seed(seed)


def get_include() -> str:
    """Return the folder that holds `thnn.h`, for C programs."""
    return f"{__path__[0]}{os.sep}include"


def get_library_dir() -> str:
    """Return the folder that holds `libthnn`, for C programs."""
    return f"{__path__[0]}{os.sep}lib"


_public.publish(__name__)


def __getattr__(name: str) -> ModuleType:
    """Import the upper layers on first use, which keeps `import thnn` quick."""
    if name in __all__:
        return importlib.import_module(f"thnn.{name}")
    raise AttributeError(f"module 'thnn' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
