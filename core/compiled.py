"""Compiling with numba, and caching the result on disk without ever running a stale kernel."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from bayestream\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
# Sums may be reordered, but NaN and infinity keep their meaning. Without numba's runtime there
# is no allocation, and so no reference counting, which would cost more than the arithmetic.
_BARE = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}, "_nrt": False}


def compiled(function: Function) -> Function:
    """A kernel that Python calls: cached on disk, and run without the GIL."""
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    kernel._cache = _Cache(function)
    return cast(Function, kernel)


def inner(function: Function) -> Function:
    """A part of a kernel. It cannot allocate, and only compiled code can call it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, **_BARE}
    return cast(Function, numba.njit(**options)(function))


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """A cached C function, which a kernel compiled without it can call by its `address`."""
    built: Any = CFunc(function, (signature.args, signature.return_type), {}, dict(_BARE))
    built._cache = _Cache(function)
    built.compile()
    return built


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba checks only a function's own file. This checks all that the file imports, too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = source_stamp(Path(function.__code__.co_filename), _ROOT)


@cache
def source_stamp(path: Path, root: Path) -> bytes:
    """A hash of a file and of every file of the package at `root` that it imports in turn."""
    found, waiting = {path}, [path]
    while waiting:
        fresh = _imports(waiting.pop(), root) - found
        found |= fresh
        waiting += fresh
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(found))).digest()


@cache
def _imports(path: Path, root: Path) -> frozenset[Path]:
    files = []
    for module, names in _IMPORT.findall(path.read_text("utf-8")):
        base = root.joinpath(*module.split("."))
        files += [base.with_suffix(".py"), base / "__init__.py"]
        files += [base / f"{name}.py" for name in re.findall(r"\w+", names)]
    return frozenset(file for file in files if file.is_file())
