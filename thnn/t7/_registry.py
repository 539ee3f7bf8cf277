"""Which class a stored name stands for."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, overload

from thnn import nn
from thnn.nn._inner import Component
from thnn.t7._fields import Fields

Class = TypeVar("Class", bound=type[Component])
Condition = Callable[[Mapping[str, Any]], object]
Preparation = Callable[[Fields], object]

# The classes that Torch7's nn does not have. Some projects gave such names to classes of their own.
OWN = """
    Attention Cos Erf GELU GroupNorm HardSigmoid HardSwish LayerNorm RMSNorm Rsqrt SiLU Sin
    SpatialResizeBilinear
"""
PACKAGES = dict.fromkeys(OWN.split(), "thnn") | {"JustElement": "nngraph", "JustTable": "nngraph"}


@dataclass(frozen=True)
class Registration:
    name: str
    cls: type[Component]
    when: Condition | None
    prepare: Preparation | None
    one_based: tuple[str, ...]


BY_NAME: dict[str, list[Registration]] = {}  # the latest first
BY_CLASS: dict[type[Component], Registration] = {}  # the earliest, which `save` uses


@overload
def register(
    name: str,
    cls: Class,
    *,
    when: Condition | None = None,
    prepare: Preparation | None = None,
    one_based: Iterable[str] = (),
) -> Class: ...
@overload
def register(
    name: str,
    *,
    when: Condition | None = None,
    prepare: Preparation | None = None,
    one_based: Iterable[str] = (),
) -> Callable[[Class], Class]: ...
def register(
    name: str,
    cls: type[Component] | None = None,
    *,
    when: Condition | None = None,
    prepare: Preparation | None = None,
    one_based: Iterable[str] = (),
) -> Any:
    """Have `load` make a `cls` of each object stored as `name`. Without `cls`, be a decorator.

    `cls` is a subclass of `nn.Module` or `nn.Criterion`. Its `__init__` is not called: the stored
    fields become its attributes. A later registration of a name takes precedence, and `save` writes
    a class under the first name that it was given.

    `when(fields)` says whether this is the class meant, for a name that several projects used; it
    sees `...` in place of a table or an object. `prepare(fields)` edits the dict of fields before
    they are set. The fields named in `one_based` hold indices, which `load` and `save` shift.
    """
    if not isinstance(name, str):
        raise TypeError(f"register: name is {name!r}, expected a stored name such as 'nn.MyLayer'")
    for key, hook in ("when", when), ("prepare", prepare):
        if hook is not None and not callable(hook):
            raise TypeError(f"register: {key} is {hook!r}, expected a function of the fields")
    indices = (one_based,) if isinstance(one_based, str) else tuple(one_based)

    def enter(cls: Class) -> Class:
        if not (isinstance(cls, type) and issubclass(cls, Component)):
            raise TypeError(
                f"register: cls is {cls!r}, expected a subclass of nn.Module or nn.Criterion"
            )
        registration = Registration(name, cls, when, prepare, indices)
        BY_NAME[name] = [registration, *BY_NAME.get(name, ())]
        BY_CLASS.setdefault(cls, registration)
        return cls

    return enter if cls is None else enter(cls)


def find_class(name: str) -> type[Any]:
    """Return the class last registered for a stored name, such as "nn.InstanceNormalization".

    Raises KeyError if there is none.
    """
    if name not in BY_NAME:
        raise KeyError(f"no class is registered for {name!r}")
    return BY_NAME[name][0].cls


def match(name: str, fields: Mapping[str, Any], unknown: tuple[type, ...]) -> Registration | None:
    """Return the registration for an object that is stored with this name and these fields."""
    known = (r for r in BY_NAME.get(name, ()) if not issubclass(r.cls, unknown))
    return next((r for r in known if r.when is None or r.when(fields)), None)


def registration_of(cls: type[Component]) -> Registration:
    if cls not in BY_CLASS:
        raise TypeError(
            f"save: {cls.__qualname__} is not a class of thnn.nn, so nothing could load it from a "
            ".t7 file; name it with thnn.t7.register, or pickle the model instead"
        )
    return BY_CLASS[cls]


def having(*names: str) -> Condition:
    return lambda fields: all(name in fields for name in names)


def register_core(name: str, cls: type[Component]) -> None:
    # Projects had a Maxout or a LayerNormalization of their own before nn built one from others.
    is_composite = issubclass(cls, nn.Sequential) and cls is not nn.Sequential
    package = PACKAGES.get(name, "nn")
    register(f"{package}.{name}", cls, when=having("modules") if is_composite else None)


for _name, _cls in vars(nn).items():
    if isinstance(_cls, type) and issubclass(_cls, Component):
        register_core(_name, _cls)
