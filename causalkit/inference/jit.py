"""How kernels are compiled: cached on disk, and free of the interpreter lock so that threads share them."""

import logging
import os
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

import numba
from numba.core import event

_Function = TypeVar("_Function", bound=Callable[..., Any])
_uncached: list[object] = []


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return cast(_Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        _uncached.append(function)
        return cast(_Function, numba.njit(**options)(function))


def lean(function: _Function) -> _Function:
    """A kernel that allocates nothing, and so counts no references, which can cost more than its work."""
    compiled = kernel(function)
    getattr(compiled, "targetoptions", {})["_nrt"] = False
    return compiled


def helper(function: _Function) -> _Function:
    """Compile a function that only kernels call. Without a Python entry point it compiles sooner."""
    compile_ = numba.njit(
        error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, forceinline=True
    )
    return cast(_Function, compile_(function))


def cores() -> int:
    """How many threads can run at once."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _explain_the_wait() -> None:
    advice = "set NUMBA_CACHE_DIR to a writable folder to keep them" if _uncached else "later runs skip this"
    logging.getLogger("causalkit").warning("causalkit: compiling kernels for this machine; %s", advice)


def _on_start(_: object, started: Any) -> None:
    if started.data["dispatcher"].py_func.__module__.startswith("causalkit."):
        _explain_the_wait()


_Notice = type("_Notice", (event.Listener,), {"on_start": _on_start, "on_end": lambda *_: None})
event.register("numba:compile", _Notice())
