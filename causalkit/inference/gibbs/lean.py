"""Kernels that allocate nothing."""

from collections.abc import Callable
from typing import Any, TypeVar

from ..jit import kernel

_Function = TypeVar("_Function", bound=Callable[..., Any])


def lean(function: _Function) -> _Function:
    """A kernel that, like all it calls, counts no references. The counting can cost more than the work."""
    compiled = kernel(function)
    getattr(compiled, "targetoptions", {})["_nrt"] = False
    return compiled
