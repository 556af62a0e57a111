"""Compiling with numba, and caching the result on disk without ever running a stale kernel."""

import hashlib
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba import types
from numba.core.caching import FunctionCache, NullCache
from numba.core.ccallback import CFunc
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from bayestream\.([\w.]+) import (\([^)]*\)|.*)", re.MULTILINE)
# Sums may be reordered, but NaN and infinity keep their meaning. Without numba's runtime there
# is no allocation, and so no reference counting, which would cost more than the arithmetic.
_BARE = {"error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}, "_nrt": False}


def compiled(function: Function) -> Function:
    """A kernel that Python calls: cached on disk, and run without the GIL."""
    kernel = numba.njit(nogil=True, error_model="numpy")(function)
    kernel._cache = _cache_for(function)
    return cast(Function, kernel)


def inner(function: Function) -> Function:
    """A part of a kernel. It cannot allocate, and Python sees it uncompiled.

    numba would optimise each part and make machine code of it, and then do so again within every
    caller. That is left to the kernel alone, which halves the time of the first compilation.
    """

    @cache
    def translate(*arguments: Any) -> Any:
        flags, target = Flags(), cpu_target.target_context
        cpu_target.options.parse_as_flags(flags, {"nopython": True, **_BARE})
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        library = _Part(target.codegen(), function.__qualname__)
        return compile_extra(
            cpu_target.typing_context, target, function, arguments, None, flags, {}, library
        )

    class Typing(AbstractTemplate):  # type: ignore[misc]
        key = function

        def generic(self, arguments: Any, keywords: Any) -> Any:
            return translate(*map(types.unliteral, arguments)).signature

    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        part = translate(*signature.args)
        context.add_linking_libs([part.library])
        return context.call_internal(builder, part.fndesc, signature, arguments)

    infer_global(function, types.Function(Typing))
    lower_builtin(function, types.VarArg(types.Any))(call)
    return function


class _Part(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def callback(function: Callable[..., Any], signature: Any) -> Any:
    """A cached C function, which a kernel compiled without it can call by its `address`."""
    built: Any = CFunc(function, (signature.args, signature.return_type), {}, dict(_BARE))
    built._cache = _cache_for(function)
    built.compile()
    return built


def _cache_for(function: Callable[..., Any]) -> Any:
    try:
        return _Cache(function)
    except RuntimeError:  # no folder is writable, so each start must compile
        return NullCache()


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba checks only a function's own file. This checks all that the file imports, too."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = source_stamp(Path(function.__code__.co_filename), _ROOT)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would first import all that it can compile, and SciPy with it, which is most of the
        # time to a first decision. Code that is already compiled needs only the runtime.
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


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
