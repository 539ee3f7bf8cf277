"""Torch7's `nn`: its classes, arguments and defaults, on NumPy arrays and with 0-based indices.

None stands for any argument's default, as nil did. An array that `forward` or `backward` returned
is never changed by a later call, unless a module was built to work in place.
"""

import types as _types
import typing as _typing

from thnn import _public
from thnn.nn import _core
from thnn.nn import tables as tables
from thnn.nn._compile import *
from thnn.nn._containers import *
from thnn.nn._core import *
from thnn.nn._criterions import *
from thnn.nn._layers import *
from thnn.nn._training import *

if not _typing.TYPE_CHECKING:  # or any misspelt name would pass the check
    from thnn.nn._core._absent import absent_class as __getattr__  # noqa: F401

_public.publish(__name__)
_public.formerly("thnn.nn._node", Node=_core.Node)
_public.formerly("thnn.nn._container", Whereabouts=_types.SimpleNamespace)
