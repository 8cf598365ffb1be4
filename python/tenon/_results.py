"""The results of a function whose results have names."""

from operator import itemgetter
from typing import Any, ClassVar


class Results(tuple[Any, ...]):
    """A tuple whose items also answer to their names: `results.logits` or `results["logits"]`."""

    __slots__ = ()
    _names: ClassVar[tuple[str, ...]] = ()

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        if key not in self._names:
            raise KeyError(f"there is no result {key!r}, only {', '.join(self._names)}")
        return super().__getitem__(self._names.index(key))

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._names, tuple(self))

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._names, self, strict=True))


def results_type(names: list[str]) -> type[Results]:
    members: dict[str, object] = {"__slots__": (), "_names": tuple(names)}
    for name in {"count", "index"}.intersection(names):  # before a tuple's methods of these names
        members[name] = property(itemgetter(name))
    return type("Results", (Results,), members)


def _restore(names: list[str], items: tuple[Any, ...]) -> Results:
    return results_type(names)(items)
