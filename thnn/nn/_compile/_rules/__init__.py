"""What each class computes, said in ops. Importing these fills the registry."""

from thnn.nn._compile._rules import (  # noqa: F401
    _containers,
    _contrast,
    _convolution,
    _images,
    _pointwise,
    _pooling,
    _shape,
    _tables,
    _vectors,
    _with_gradients,  # which builds on the others
)
