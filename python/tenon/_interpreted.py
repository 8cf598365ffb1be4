"""Programs on the reference back end."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tenon import _native
from tenon._module import Executable
from tenon._native import Error, Options, Weights
from tenon._registry import call_targets
from tenon._sources import Path, read_weights


class Interpreted(Executable):
    def __init__(
        self,
        programs: Sequence[Any],
        weights: Weights,
        options: Options,
        has_kernels: bool,
        seed: int | None,
    ) -> None:
        self._sources, self._has_kernels, self._seed = (programs, options), has_kernels, seed
        self._interpreter = _native.interpret(programs, weights, options, seed)

    def functions(self) -> Mapping[str, Callable[..., Any]]:
        return self._adopt(self._interpreter.functions())

    def rehearse(self, calls: Callable[[], object]) -> None:
        self._interpreter.rehearse(calls)

    def save(self, path: Path) -> None:
        raise Error("the reference back end makes no code to save")

    def _recipe(self) -> tuple[Callable[..., Executable], tuple[object, ...]]:
        if self._has_kernels:
            raise Error("kernels stay in this process unless a back end compiles them")
        return _restore, self._interpreter.while_unchanged(self._snapshot)

    def _snapshot(self, sources: tuple[Sequence[Any], Options] | None) -> tuple[object, ...]:
        programs, options = sources or self._sources
        weights, state = self._interpreter.weights(), self._interpreter.globals()
        return programs, weights, options, self._seed, state


def _restore(
    programs: Sequence[Any],
    weights: dict[str, object],
    options: Options | Sequence[str],
    seed: int | None,
    state: list[bytes],
) -> Interpreted:
    supplied = read_weights(weights)
    if not isinstance(options, Options):  # older pickles have only the names of the imports
        options = Options(supplied, call_targets=call_targets(options, None))
    restored = Interpreted(programs, supplied, options, False, seed)
    restored._interpreter.set_globals(state)
    return restored
