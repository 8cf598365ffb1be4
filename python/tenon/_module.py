"""The object that `compile` and `load` return."""

import abc
import copyreg
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

from tenon._formats import with_formats
from tenon._native import Error, Function
from tenon._sources import Path


class UnknownFunctionError(Error, AttributeError):
    """An AttributeError too, so that `hasattr` works on a module."""


class Executable(abc.ABC):
    """What a module's functions share. It does not refer to them, so it goes as soon as they do."""

    @abc.abstractmethod
    def functions(self) -> Mapping[str, Callable[..., Any]]: ...

    @abc.abstractmethod
    def rehearse(self, calls: Callable[[], object]) -> None:
        """Makes the calls, if it can run, only for the specializations that they need."""

    @abc.abstractmethod
    def save(self, path: Path) -> None: ...

    @abc.abstractmethod
    def _recipe(self) -> tuple[Callable[..., "Executable"], tuple[object, ...]]:
        """A function and its arguments, which make a copy in any process."""

    def __reduce__(self) -> tuple[Any, ...]:
        try:
            return self._recipe()
        except Error as error:
            raise Error(
                f"{error}\nnote: so the module cannot be pickled or copied; "
                "use module.save, and tenon.load in each process"
            ) from None

    def _adopt(self, functions: list[Function]) -> dict[str, Function]:
        for function in functions:
            function._executable = self
        return {function.name: function for function in functions}


def _find_function(executable: Executable, name: str) -> Any:
    return executable.functions()[name]


copyreg.pickle(Function, lambda function: (_find_function, (function._executable, function.name)))


class Module:
    """Functions over one copy of their weights, called as `module.main(x)`.

    `module.functions` has them all by name, including any whose name is not an identifier.
    """

    functions: Mapping[str, Callable[..., Any]] = MappingProxyType({})

    def __init__(self, executable: Executable) -> None:
        self._executable = executable
        self.functions = MappingProxyType(
            {
                name: with_formats(f) if isinstance(f, Function) else f
                for name, f in executable.functions().items()
            }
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

    def __reduce__(self) -> tuple[Any, ...]:
        return Module, (self._executable,)

    def save(self, path: Path) -> None:
        """Writes a .tenon file, whole or not at all.

        The weights in `params` are not part of it, unless the model brought its own, as one of ONNX
        or PyTorch does: that has them all.
        """
        self._executable.save(path)
