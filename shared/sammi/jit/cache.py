"""The on-disk compile cache of the kernels. It extends private Numba classes, so Numba's version is capped."""

import functools
import hashlib
import importlib.util
import logging
import pickle
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from llvmlite.binding import parse_bitcode
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import nrtdynmod, rtsys

log = logging.getLogger("sammi.kernel")  # docs/jpeg.md documents this name

_PACKAGE = __name__.partition(".")[0]
_IMPORT_ROOT = Path(__file__).parents[__name__.count(".")]  # the directory that contains the package
# The module after `from`, if any, and the imported names. Parsing whole modules would add 0.1 s to each start.
_IMPORT_STATEMENT = re.compile(r"\n *(?:lazy )?(?:from ([\w.]+) )?import (\([^)]*\)|.*)")


def enable_cache(dispatcher: Any) -> None:
    """Attach the cache to a Numba `dispatcher`, or log a warning if no cache directory is writable."""
    try:
        dispatcher._cache = _DependencyAwareCache(dispatcher.py_func)
    except RuntimeError:  # Numba has tried NUMBA_CACHE_DIR, the package's directory and the user's cache directory.
        _warn_once("No cache directory is writable, so every start compiles SAMMI's kernels. Set NUMBA_CACHE_DIR.")


class _DependencyAwareCache(FunctionCache):
    """A cache that is invalidated by a change to the kernel's module or to any SAMMI module that it imports."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        digest = _hash_with_imports(Path(function.__code__.co_filename))
        self._cache_file = _ValidatedCacheFile(self.cache_path, self._impl.filename_base, digest)

    def _index_key(self, signature: Any, codegen: Any) -> tuple:
        return *super()._index_key(signature, codegen), bool(numba.config.BOUNDSCHECK)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # The base method imports Numba's whole compiler, a third of a warm start. Cached code needs only the runtime.
        _initialize_runtime(context)
        data = self._cache_file.load(self._index_key(signature, context.codegen()))
        if data is None:
            _warn_once("Compiling SAMMI's kernels for this machine. This happens once, and takes up to half a minute.")
            return None
        compiled, (_, _, (_, bitcode)) = self._impl.rebuild(context, data), data[0]
        # Only the compilation of a caller needs the parsed LLVM module, which takes up to a few MB.
        compiled.library._shared_module = None
        compiled.library._get_module_for_linking = functools.cache(functools.partial(parse_bitcode, bitcode))
        return compiled


class _ValidatedCacheFile(IndexDataCacheFile):
    """Treats a corrupt or mismatched cache file as a cache miss.

    Numba writes without fsync, so a power failure can leave a file empty, truncated or partly zeroed. Concurrent
    compilation can leave an index that names another overload's file, so each data file also stores its own key.
    """

    def _load_index(self) -> dict:
        try:
            return super()._load_index()
        except Exception:  # Unpickling raises almost any type for corrupt data, or for a class that has been renamed.
            return {}

    def save(self, key: tuple, data: Any) -> None:
        payload = self._dump((self._source_stamp, key, data))
        super().save(key, (zlib.crc32(payload), payload))

    def load(self, key: tuple) -> Any:
        try:
            checksum, payload = super().load(key) or (None, b"")
            if checksum != zlib.crc32(payload):
                return None
            source_digest, stored_key, data = pickle.loads(payload)
        except Exception:  # as in `_load_index`
            return None
        return data if (source_digest, stored_key) == (self._source_stamp, key) else None


@functools.cache
def _initialize_runtime(context: Any) -> None:
    """Initialize Numba's runtime from the cache. Compiling its few functions would page in 20 MB of LLVM."""
    compile_runtime, nrtdynmod.compile_nrt_functions = nrtdynmod.compile_nrt_functions, _load_runtime_library
    try:
        rtsys.initialize(context)
    finally:
        nrtdynmod.compile_nrt_functions = compile_runtime


def _load_runtime_library(context: Any) -> Any:
    """Return the library of Numba's runtime, which is compiled and cached on a miss."""
    cache, codegen = _DependencyAwareCache(_load_runtime_library), context.codegen()
    key = cache._index_key(numba.config.DEBUG_NRT, codegen)
    if serialized_library := cache._cache_file.load(key):
        return codegen.unserialize_library(serialized_library)
    module, library = nrtdynmod.create_nrt_module(context)
    library.enable_object_caching()
    library.add_ir_module(module)
    library.finalize()
    with suppress(OSError):  # a full disk must not stop a process whose kernels are cached
        cache._cache_file.save(key, library.serialize_using_object_code())
    return library


@functools.cache
def _warn_once(message: str) -> None:
    log.warning(message)


@functools.cache
def _hash_with_imports(path: Path) -> str:
    """Return a digest of the module at `path` and of every SAMMI module that it imports, transitively."""
    paths = [path]
    visited = {path}
    for module_path in paths:
        paths += [imported for imported in _scan_module(module_path)[1] if imported not in visited]
        visited.update(_scan_module(module_path)[1])
    return hashlib.sha256(b"".join(_scan_module(module_path)[0] for module_path in paths)).hexdigest()


@functools.cache
def _scan_module(path: Path) -> tuple[bytes, list[Path]]:
    """Return the digest of the module at `path`, and the paths of the SAMMI modules that it imports."""
    source = path.read_bytes()
    package = ".".join(path.parent.relative_to(_IMPORT_ROOT).parts) if path.is_relative_to(_IMPORT_ROOT) else ""
    imported = [file for name in _iterate_imports(source.decode(), package) for file in _find_module_files(name)]
    return hashlib.sha256(source).digest(), list(dict.fromkeys(imported))


@functools.cache
def _find_module_files(name: str) -> list[Path]:
    """Return the source file of the module `name`, or an empty list if it is not a SAMMI module."""
    if name.partition(".")[0] != _PACKAGE:
        return []
    stem = _IMPORT_ROOT.joinpath(*name.split("."))
    return [file for file in (stem.with_suffix(".py"), stem / "__init__.py") if file.is_file()]


def _iterate_imports(source: str, package: str) -> Iterator[str]:
    """Yield the absolute name of each module that `source` may import. `package` resolves relative imports."""
    for module, name_list in _IMPORT_STATEMENT.findall("\n" + source):
        names = re.findall(r"\w[\w.]*", name_list)
        if not module:
            yield from names
        elif package or not module.startswith("."):
            yield (module := importlib.util.resolve_name(module, package))
            if any(file.stem == "__init__" for file in _find_module_files(module)):
                yield from (f"{module}.{name}" for name in names)
