"""Decorators that compile kernels with Numba. Every kernel is cached on disk and releases the GIL."""

import functools
from collections.abc import Callable
from typing import Any, overload

import numba
from numba import config, typeof, types

from sammi.jit.cache import enable_cache

Kernel = Callable[..., Any]


@overload
def kernel(function: Kernel, /, **options: Any) -> Kernel: ...
@overload
def kernel(**options: Any) -> Callable[[Kernel], Kernel]: ...
def kernel(function: Kernel | None = None, /, **options: Any) -> Any:
    """Return `function` as a cached kernel. Use it as `@kernel`, or as `@kernel(...)` with `numba.njit` options."""
    if function is None:
        return functools.partial(kernel, **options)
    dispatcher = numba.njit(function, **{"nogil": True, "error_model": "numpy"} | options)
    enable_cache(dispatcher)
    return dispatcher


def no_alloc_kernel(function: Kernel, **options: Any) -> Kernel:
    """Return `function` as a kernel that cannot allocate arrays. `options` are passed to `numba.njit`.

    The kernel has no reference counting, so passing it a tuple of arrays costs nothing.
    """
    return kernel(function, _nrt=False, no_cfunc_wrapper=True, **options)


def entry_kernel(function: Kernel) -> Kernel:
    """Return `function` as a `no_alloc_kernel` that Python calls on every frame, always with the same types.

    Numba's overload resolution takes microseconds for tuples of arrays, so it runs on the first call only.
    With NUMBA_BOUNDSCHECK=1 it runs on every call, and a second signature raises AssertionError.
    """
    dispatcher: Any = no_alloc_kernel(function)
    compiled = None

    @functools.wraps(function)
    def call_compiled(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is None or config.BOUNDSCHECK:
            compiled = dispatcher.compile(tuple(map(typeof, arguments)))
            assert len(dispatcher.signatures) == 1, f"{function.__name__} has signatures {dispatcher.signatures}"
        return compiled(*arguments)

    return call_compiled


def inline_kernel(function: Kernel) -> Kernel:
    """Return `function` as a `no_alloc_kernel` that is inlined into other kernels and is not callable from Python.

    Integer arguments are widened to int64, so that it compiles once for all callers.
    """
    dispatcher: Any = no_alloc_kernel(function, no_cpython_wrapper=True, forceinline=True)
    get_call_template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda argument_types, keywords: get_call_template(
        [types.int64 if isinstance(argument, types.Integer) else argument for argument in argument_types], keywords
    )
    return dispatcher
