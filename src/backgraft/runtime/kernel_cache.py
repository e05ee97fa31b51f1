"""Compiled kernels on disk. Whatever goes wrong here (no home, a full disk, a damaged file) costs one compilation."""

import hashlib
import os
import pickle
import re
import shutil
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, serialize
from numba.core.runtime import rtsys

_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (backgraft[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_NEVER_COMPILED = {__name__, "backgraft.runtime.clock"}
_FOLDER_NAME = re.compile(r"backgraft\.[\w.]+-[0-9a-f]{16}")
_KEPT_SECONDS = 30 * 24 * 3600  # since the last use. Several installs may share the cache, so age is the only guide
_CHECKSUM_BYTES = hashlib.sha256().digest_size


@cache
def _read(module: str) -> str:
    stem = _SOURCE_ROOT.joinpath(*module.split("."))
    path = stem.with_suffix(".py")
    return path.read_text(encoding="utf-8") if path.is_file() else ""


@cache
def _imports(module: str) -> list[str]:
    names = []
    for parent, members in _IMPORT.findall(_read(module)):
        names += [parent, *(f"{parent}.{member}" for member in re.findall(r"\w+", members))]
    return names


@cache
def _fingerprint(module: str) -> str:
    """Hash a module with all that it imports from this package. numba alone misses an edit to a callee's file."""
    reached, pending = set(), [module]
    while pending:
        name = pending.pop()
        if name not in reached and name not in _NEVER_COMPILED:
            reached.add(name)
            pending += _imports(name)
    settings = f"{numba.__version__} {numba.config.BOUNDSCHECK}"
    return hashlib.sha256("".join([settings, *map(_read, sorted(reached))]).encode()).hexdigest()[:16]


class _Locator(caching._CacheLocator):
    """Files a module's kernels under its fingerprint, in the user's cache folder."""

    def __init__(self, function: Any, source_path: str) -> None:
        self._function, self._py_file = function, source_path

    @classmethod
    def from_function(cls, function: Any, source_path: str) -> "_Locator":
        return cls(function, source_path)

    def get_cache_path(self) -> str:
        root = Path(numba.config.CACHE_DIR or platformdirs.user_cache_dir("backgraft"))
        return str(root / f"{self._function.__module__}-{self.get_source_stamp()}")

    def get_source_stamp(self) -> str:
        return _fingerprint(self._function.__module__)

    def get_disambiguator(self) -> str:
        return str(self._function.__code__.co_firstlineno)


class _CacheImpl(caching.CompileResultCacheImpl):
    _locator_classes = (_Locator,)


class _Files:
    """A file for each signature, behind a checksum, so that neither a crash nor a second writer can do harm.

    numba's own index lets two processes give one file name to different signatures, and runs damaged machine code.
    """

    def __init__(self, folder: Path, stem: str) -> None:
        self._folder, self._stem = folder, stem

    def load(self, key: Any) -> Any:
        content = self._path(key).read_bytes()
        checksum, body = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if hashlib.sha256(body).digest() != checksum:
            return None
        with suppress(OSError):  # a read-only cache still serves
            os.utime(self._folder)
        saved_key, code = pickle.loads(body)
        return code if saved_key == key else None

    def save(self, key: Any, code: Any) -> None:
        _prune(self._folder.parent)
        body = serialize.dumps((key, code))
        self._path(key).write_bytes(hashlib.sha256(body).digest() + body)

    def _path(self, key: Any) -> Path:
        return self._folder / f"{self._stem}-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}"


@cache
def _prune(root: Path) -> None:
    for folder in root.iterdir():
        with suppress(OSError):
            if _FOLDER_NAME.fullmatch(folder.name) and time.time() - folder.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(folder)


class KernelCache(caching.FunctionCache):
    _impl_class = _CacheImpl

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file = _Files(Path(self.cache_path), self._impl.filename_base)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that its compiler knows, for 0.3 s. Finished code needs only the runtime.
        rtsys.initialize(context)
        with suppress(OSError):
            return self._load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)
