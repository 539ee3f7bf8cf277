"""What a ported script may ask for in vain, and what to use instead."""

from typing import NoReturn

import thnn


class GpuMethod:
    """Stays absent for `hasattr`, by which scripts choose a device."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise AttributeError(
            f"nn.{owner.__name__} has no {self.name}(), since thnn runs on the CPU alone; "
            "call float() in its place"
        )


def absent_class(name: str) -> NoReturn:
    """Serves as the `__getattr__` of `thnn.nn`."""
    advice = ""
    if name[:1].isupper():
        packages = thnn.t7.legacy, thnn.rnn
        if homes := [f"{each.__name__}.{name}" for each in packages if name in each.__all__]:
            advice = f"; it came from another package than torch/nn, and is {' or '.join(homes)}"
    raise AttributeError(f"module 'thnn.nn' has no attribute {name!r}{advice}")
