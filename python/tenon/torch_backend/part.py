"""A compiled part of a graph, which takes and gives PyTorch's tensors."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
from torch.fx import Node

import tenon
from tenon import _native
from tenon._compiled import Compiled
from tenon.torch_backend.packing import choose_weights, find_gains
from tenon.torch_backend.program import Program
from tenon.torch_backend.reference import ReferenceFunction

# Parameters that were not worth packing get another try after this many calls, and then ever later.
_FIRST_WAIT = 100
_WAIT_GROWTH = 10

_BAD_INDEX = re.compile(r"index\b.* out of (range|bounds)")


class IndexOutOfRangeError(tenon.Error, IndexError):
    """Eager PyTorch raises an IndexError for some ops, and a RuntimeError for others."""


def freezes(options: Mapping[str, Any]) -> bool:
    return bool(options.get("freeze") or options.get("quantize"))


class Part:
    """Takes a program's numbers and inputs, updates those that it updates, and gives its results.

    The inputs that are `fixed` are likely to be the same in each call, so some of them become the
    module's weights. The first call chooses which, and compiles.
    """

    def __init__(
        self, program: Program, fixed: Collection[Node], options: Mapping[str, Any]
    ) -> None:
        self._program = program
        self._options = {key: value for key, value in options.items() if key != "freeze"}
        self._is_frozen = freezes(options)
        self._gains = find_gains(program.inputs, fixed)
        self._functions: dict[frozenset[int], Any] = {}  # by the inputs that are their weights
        self._function: Any = _no_results
        self._given_up: set[int] = set()
        self._wait, self._calls_until_retry = _FIRST_WAIT, 0

    def __call__(self, *arguments: Any) -> Sequence[torch.Tensor]:
        if self._calls_until_retry:
            self._count_call()
        function = self._function
        try:
            while (results := function(*arguments)) is None:
                function = self._function = self._replace(function, arguments)
        except tenon.Error as error:
            if _BAD_INDEX.search(str(error)):
                raise IndexOutOfRangeError(*error.args) from None
            raise
        return results  # type: ignore[no-any-return]

    def _count_call(self) -> None:
        self._calls_until_retry = max(0, self._calls_until_retry - 1)
        if not self._calls_until_retry:
            self._function, self._given_up = _no_results, set()
            self._wait *= _WAIT_GROWTH

    def _replace(self, function: Any, arguments: Sequence[Any]) -> Any:
        if function is not _no_results:
            # Each choice is a compilation, so the second time it gives up on all.
            self._given_up |= set(self._gains if self._given_up else function.unpackable)
            self._calls_until_retry = self._wait
        tensors = arguments[len(self._program.numbers) :]
        left = {i: each for i, each in self._gains.items() if i not in self._given_up}
        weights = frozenset(left if self._is_frozen else choose_weights(left, tensors))
        if weights not in self._functions:
            self._functions[weights] = self._compile({i: tensors[i] for i in weights})
        return self._functions[weights]

    def _compile(self, examples: Mapping[int, torch.Tensor]) -> Any:
        program, options = self._program, self._options
        if options.get("backend") == "reference":
            return ReferenceFunction(program, options)
        names = [program.name_of(port) for port in program.inputs]
        weights = _native.Weights()
        for i, x in examples.items():
            weights.add_array(
                names[i], x.detach().resolve_neg().permute([*program.inputs[i].order])
            )
        weights.lend()
        compiled = tenon.compile(program.json, weights, **options)._executable
        assert isinstance(compiled, Compiled)
        return _native.TorchFunction(
            compiled.loaded,
            names,
            orders=[port.order for port in program.inputs],
            result_orders=[port.order for port in program.results],
            are_internal=[port.node.meta.get("is_only_saved", False) for port in program.results],
            has_own_threads=any(options.get(key) is not None for key in ("threads", "cpus")),
            is_frozen=self._is_frozen,
        )


def _no_results(*_: object) -> None:
    """Stands in for a function that is yet to be chosen."""
