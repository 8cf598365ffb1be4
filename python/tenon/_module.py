"""The object that `compile` and `load` return."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import Any

from tenon._files import write_whole
from tenon._formats import with_formats
from tenon._native import Error, Function, LoadedModule, Weights
from tenon._sources import Path, encode_path


class UnknownFunctionError(Error, AttributeError):
    """An AttributeError too, so that `hasattr` works on a module."""


class CarriedWeights:
    """Where an ONNX model's weights lie, for saving a module with them."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._files = {os.path.abspath(path): os.stat(path) for path in weights.files()}

    def save_with(self, loaded: LoadedModule, path: Path) -> None:
        for name, before in self._files.items():
            # A file that was removed or replaced is still open. One that was rewritten is lost.
            now = os.stat(name) if os.path.exists(name) else before
            if os.path.samestat(now, before) and now.st_mtime_ns != before.st_mtime_ns:
                raise Error(f"{os.fsdecode(name)} has changed since it was compiled")
        loaded.pack(self._weights, encode_path(path), True, None)


class Module:
    """Functions over one copy of their weights, called as `module.main(x)`.

    `module.functions` has them all by name, including any whose name is not an identifier.
    """

    functions: Mapping[str, Callable[..., Any]] = MappingProxyType({})
    _carried: CarriedWeights | None = None

    def __init__(
        self, functions: "Iterable[Function | _Deferred]", loaded: LoadedModule | None = None
    ) -> None:
        self._loaded = loaded
        self.functions = MappingProxyType(
            {f.name: with_formats(f) if isinstance(f, Function) else f for f in functions}
        )
        for name, function in self.functions.items():
            if name not in vars(self) and not hasattr(Module, name):
                setattr(self, name, function)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        raise UnknownFunctionError(
            f"the module has no function {name}, only {', '.join(self.functions)}"
        )

    def __repr__(self) -> str:
        return f"<tenon.Module with {', '.join(self.functions)}>"

    def save(self, path: Path) -> None:
        """Writes a .tenon file, whole or not at all.

        The weights in `params` are not part of it, unless it is an ONNX model's: that has them all.
        """
        if self._loaded is None:
            raise Error("the reference back end makes no code to save")
        if self._carried is None:
            write_whole(path, self._loaded.write_to)
        else:
            self._carried.save_with(self._loaded, path)


class _Deferred:
    def __init__(self, name: str, load: Callable[[], Module]) -> None:
        self.name, self._load = name, load

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self._load().functions[self.name](*arguments, **keywords)


def deferred(functions: Iterable[Function], load: Callable[[], Module]) -> list[_Deferred]:
    """Functions that load their module when one is first called, by when its imports may exist."""
    load_once = functools.cache(load)
    return [_Deferred(function.name, load_once) for function in functions]
