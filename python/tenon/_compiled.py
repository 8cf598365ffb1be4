"""A compiled module's code, weights and state, which all of its functions share."""

import inspect
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypedDict

from tenon import _native
from tenon._files import output_path
from tenon._formats import with_formats
from tenon._module import Executable
from tenon._native import LoadedModule, Weights
from tenon._sources import Path, read_weights


class LoadSettings(TypedDict):
    threads: int
    guard: bool
    loader: _native.Loader
    max_isa: str
    cpus: str | None
    memory_limit: int
    seed: int | None


# What it was compiled from, for the calls that need more code.
Origin: TypeAlias = tuple[Sequence[Any], _native.Options, Weights]


class Compiled(Executable):
    """If it cannot run here, or not until its imports are registered, it can still be saved."""

    def __init__(
        self,
        source: bytes,
        weights: Weights,
        variant: str | None,
        settings: LoadSettings,
        *,
        is_path: bool = False,
        inputs: frozenset[bytes] = frozenset(),
        saves_weights: bool | None = None,
        may_be_foreign: bool = False,
        imports: Iterable[str] = (),
        state: list[bytes] | None = None,
        origin: Origin | None = None,
    ) -> None:
        self._variant, self._settings, self._inputs = variant, settings, inputs
        self._pending: tuple[bytes, Weights] | None = None  # until they are loaded
        self._pending_state, self._pending_origin = state, origin
        self._late_functions: dict[str, Callable[..., Any]] = {}
        absent = set(imports) - set(_native.registered_functions())
        if may_be_foreign or absent:
            self._loaded = _native.load(source, is_path, weights, inspect_only=True, **settings)
            if not self._loaded.is_runnable() or absent & set(self._loaded.imports()):
                self._pending = source, weights
        if self._pending is None:
            self._loaded = self._load(source, is_path, weights)
        self._saves_weights = self._loaded.has_weights() if saves_weights is None else saves_weights

    def _load(self, source: bytes, is_path: bool, weights: Weights) -> LoadedModule:
        loaded = _native.load(source, is_path, weights, variant=self._variant, **self._settings)
        if self._pending_state is not None:
            loaded.set_globals(self._pending_state)
            self._pending_state = None
        if self._pending_origin is not None:
            loaded.compile_on_demand(*self._pending_origin)
            self._pending_origin = None
        if loaded.warning():
            warnings.warn(loaded.warning(), RuntimeWarning, stacklevel=_depth_of_caller())
        return loaded

    @property
    def loaded(self) -> LoadedModule:
        return self._loaded

    def functions(self) -> Mapping[str, Callable[..., Any]]:
        if self._pending is not None and self._loaded.is_runnable():
            return {f.name: _Deferred(self, f.name) for f in self._loaded.functions()}
        return self._adopt(self._loaded.functions())

    def late_function(self, name: str) -> Callable[..., Any]:
        if self._pending is not None:
            image, weights = self._pending
            self._loaded = self._load(image, False, weights)
            self._late_functions = {f.name: with_formats(f) for f in self._loaded.functions()}
            self._pending = None
        return self._late_functions[name]

    def rehearse(self, calls: Callable[[], object]) -> None:
        if self._pending is None:
            self._loaded.rehearse(calls)

    def _unloaded_weights(self) -> Weights:
        return Weights() if self._pending is None else self._pending[1]

    def save(self, path: Path) -> None:
        output = output_path(path, self._inputs)
        if self._saves_weights and not self._loaded.has_weights():
            self._loaded.pack(self._unloaded_weights(), output, True, None)
        else:
            _native.write_module(output, self._loaded, self._saves_weights)

    def _recipe(self) -> tuple[Callable[..., Executable], tuple[object, ...]]:
        return _restore, self._loaded.while_unchanged(self._snapshot)

    def _snapshot(self, sources: object) -> tuple[object, ...]:
        loaded = self._loaded
        options = {
            "variant": self._variant,
            "settings": self._settings,
            "inputs": self._inputs,
            "saves_weights": self._saves_weights,
            "may_be_foreign": not loaded.is_runnable(),
            "imports": loaded.imports(),
            "state": loaded.globals() if self._pending is None else self._pending_state,
        }
        image = loaded.image_with_weights(self._unloaded_weights())
        return image, options, sources, loaded.kept_weights()


def _restore(
    image: bytes,
    options: dict[str, Any],
    sources: tuple[Sequence[Any], _native.Options] | None = None,
    kept_weights: dict[str, object] | None = None,
) -> Compiled:
    origin = None if sources is None else (*sources, read_weights(kept_weights))
    return Compiled(image, Weights(), origin=origin, **options)


class _Deferred:
    """Loads its module when it is first called, by when the imports may exist."""

    def __init__(self, compiled: Compiled, name: str) -> None:
        self.name, self._compiled = name, compiled

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self._compiled.late_function(self.name)(*arguments, **keywords)


def _depth_of_caller() -> int:
    frame, depth = inspect.currentframe(), 0
    while frame is not None and frame.f_globals.get("__name__", "").startswith("tenon."):
        frame, depth = frame.f_back, depth + 1
    return depth
