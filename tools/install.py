"""Installs the C libraries, their headers, and what pkg-config and CMake read.

``python -m tools.install PREFIX`` does so without Python's part. The package is such a prefix too.
No file names its own place, so the whole may move.
"""

import shutil
import sys
from pathlib import Path
from string import Template

from tools import headers, native
from tools.compiler import ROOT

PACKAGING = {
    "thnn.pc": "pkgconfig",
    "thnnConfig.cmake": "cmake/thnn",
    "thnnConfigVersion.cmake": "cmake/thnn",
}


def vacated(path: Path) -> Path:
    """Make room for a new file. A running process keeps the old one, which it may have mapped."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    return path


def install(prefix: Path) -> Path:
    """Build what is stale, install it all, and return the folder of the library."""
    build, lib = native.NativeBuild(), prefix / "lib"
    library = build.library()
    shutil.copy2(library, vacated(lib / native.SONAME))
    native.link(lib / native.LIBRARY, Path(native.SONAME))
    for host, drop_in in build.drop_ins(library).items():
        shutil.copy2(drop_in, vacated(lib / "thnn" / host / drop_in.name))
    shutil.copy2(ROOT / "src_c/th/switch.lua", lib / "thnn/torch7")
    shutil.copytree(headers.INCLUDE, prefix / "include", dirs_exist_ok=True)
    for name, folder in PACKAGING.items():
        template = Template((ROOT / "tools/packaging" / name).read_text("utf-8"))
        text = template.safe_substitute(VERSION=headers.version(), SONAME=native.SONAME)
        vacated(lib / folder / name).write_text(text, "utf-8")
    return lib


if __name__ == "__main__":
    install(Path(sys.argv[1]).expanduser())
