"""Programs on the reference back end."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from tenon import _native
from tenon._module import Executable
from tenon._native import Error, Weights
from tenon._registry import Kernels, call_targets, registered_functions
from tenon._sources import Path, Program, read_weights


class Interpreted(Executable):
    def __init__(
        self,
        programs: Sequence[Program],
        weights: Weights,
        imports: Sequence[str],
        kernels: Kernels,
        seed: int | None,
    ) -> None:
        self._programs, self._has_kernels, self._seed = programs, bool(kernels), seed
        self._imports = [*registered_functions(), *imports]
        self._interpreter = _native.interpret(
            programs, weights, call_targets(imports, kernels), seed
        )

    def functions(self) -> Mapping[str, Callable[..., Any]]:
        return self._adopt(self._interpreter.functions())

    def save(self, path: Path) -> None:
        raise Error("the reference back end makes no code to save")

    def _recipe(self) -> tuple[Callable[..., Executable], tuple[object, ...]]:
        if self._has_kernels:
            raise Error("kernels stay in this process unless a back end compiles them")
        weights, state = self._interpreter.weights(), self._interpreter.globals()
        return _restore, (self._programs, weights, self._imports, self._seed, state)


def _restore(
    programs: Sequence[Program],
    weights: dict[str, object],
    imports: Sequence[str],
    seed: int | None,
    state: list[bytes],
) -> Interpreted:
    restored = Interpreted(programs, read_weights(weights), imports, None, seed)
    restored._interpreter.set_globals(state)
    return restored
