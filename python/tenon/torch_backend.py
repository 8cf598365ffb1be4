"""The back end of `torch.compile(model, backend="tenon")`, for inference.

Each graph that Dynamo captures goes through PyTorch's ONNX exporter. Tensors, parameters included,
are read where they lie, and results are wrapped, so nothing is copied. With
`options={"freeze": True}` the parameters are instead packed, which is faster and takes a copy.
Other options are those of `tenon.compile`.
"""

import contextlib
import dataclasses
import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import ml_dtypes
import numpy as np
import torch

import tenon
from tenon._native import Error

Argument = torch.Tensor | int

_MOST_VARIANTS = 8


def compile_graph(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[object],
    options: dict[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Sequence[Any]]:
    """Modes choose among Inductor's settings, and mean nothing here."""
    compiled = _CompiledGraph(graph, dict(options or {}))

    def call(*arguments: Argument) -> Sequence[Any]:
        tracks = any(isinstance(x, torch.Tensor) and x.requires_grad for x in arguments)
        if tracks and torch.is_grad_enabled():
            results: Sequence[Any] = _WithoutGradient.apply(compiled, *arguments)
            return results
        return compiled(*arguments)

    return call


class _WithoutGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, compiled: "_CompiledGraph", *arguments: Argument) -> tuple[Any, ...]:
        return compiled(*arguments)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise Error("the tenon back end is for inference, and computes no gradients")


class _Number(float):
    """Stands in for the tensor that Dynamo wraps a float in, and so makes the float a constant."""

    def item(self) -> float:
        return float(self)


class _Traceable(torch.nn.Module):
    def __init__(self, graph: torch.fx.GraphModule, call: Callable[..., Any]) -> None:
        super().__init__()
        self.graph, self.call = graph, call  # the graph, so that the exporter sees its constants

    def forward(self, *arguments: Any) -> Any:
        return self.call(*arguments)


@dataclasses.dataclass
class _Variant:
    """The exporter may fix a size or a number that Dynamo left open."""

    function: Callable[..., Any]
    inputs: list[int]
    updated: list[int]
    assumptions: Callable[[Sequence[Any]], object]
    assumed: object


class _CompiledGraph:
    def __init__(self, graph: torch.fx.GraphModule, options: dict[str, Any]) -> None:
        self._graph, self._options = graph, options
        self._freezes = bool(options.pop("freeze", False))
        placeholders = graph.graph.find_nodes(op="placeholder")
        examples = [_example(node) for node in placeholders]
        self._sizes = _find_sizes(examples)
        self._passed = [i for i in range(len(examples)) if i not in self._sizes]
        self._examples = [examples[i] for i in self._passed]
        self._floats = [n for n, i in enumerate(self._passed) if _wraps_float(placeholders[i])]
        (output,) = graph.graph.find_nodes(op="output")
        self._gives_tensor = [isinstance(_example(node), torch.Tensor) for node in output.args[0]]
        self._variants: list[_Variant] = []

    def __call__(self, *all_arguments: Argument) -> tuple[Any, ...]:
        arguments: list[Any] = [all_arguments[i] for i in self._passed]
        variant = next((v for v in self._variants if v.assumptions(arguments) == v.assumed), None)
        if variant is None:
            variant = self._compile(arguments)
            self._variants = [variant, *self._variants[: _MOST_VARIANTS - 1]]
        made = variant.function(*(_as_input(arguments[i]) for i in variant.inputs))
        results = [_as_tensor(x) for x in (made if isinstance(made, tuple) else [made])]
        with torch.no_grad():
            for i, new in zip(variant.updated, results[len(self._gives_tensor) :], strict=True):
                arguments[i].copy_(new)
        kinds = zip(results, self._gives_tensor, strict=False)
        return tuple(x if is_tensor else x.item() for x, is_tensor in kinds)

    def _compile(self, arguments: list[Any]) -> _Variant:
        # Most floats are settings, and some ops take only constants. One that changes stays open.
        if self._variants and self._floats:
            with contextlib.suppress(torch.onnx.OnnxExporterError):
                return self._compile_with(arguments, [])
        return self._compile_with(arguments, self._floats)

    def _compile_with(self, arguments: list[Any], fixed_floats: list[int]) -> _Variant:
        exported, updated = self._export(arguments, fixed_floats)
        if not self._gives_tensor and not updated:
            return _Variant(tuple, [], [], lambda _: None, None)
        model = exported.model_proto
        model.opset_import.add(domain="tenon.pytorch", version=1)  # where ONNX Runtime differs
        numbers = {value.name: int(value.name.removeprefix("input")) for value in model.graph.input}
        frozen = [
            i
            for i in numbers.values()
            if self._freezes and isinstance(arguments[i], torch.nn.Parameter) and i not in updated
        ]
        fixed_sizes = [
            (numbers[value.name], axis)
            for value in model.graph.input
            for axis, size in enumerate(value.type.tensor_type.shape.dim)
            if size.HasField("dim_value")
            and isinstance(self._examples[numbers[value.name]].shape[axis], torch.SymInt)
        ]
        traced = exported.exported_program.graph.find_nodes(op="placeholder")[-len(arguments) :]
        fixed_numbers = [i for i, node in enumerate(traced) if isinstance(node.meta["val"], int)]

        def assumptions(given: Sequence[Any]) -> object:
            return (
                [given[i].shape[axis] for i, axis in fixed_sizes],
                [given[i] for i in fixed_numbers],
                [given[i].item() for i in fixed_floats],
                [(given[i].data_ptr(), given[i]._version) for i in frozen],
            )

        params = {f"input{i}": _as_input(arguments[i]) for i in frozen}
        function = tenon.compile(model, params or None, **self._options).main
        inputs = [i for i in numbers.values() if i not in frozen]
        return _Variant(function, inputs, updated, assumptions, assumptions(arguments))

    def _export(self, arguments: list[Any], fixed_floats: list[int]) -> tuple[Any, list[int]]:
        """The arguments that the graph updates become further results. Says which those are."""
        numbers: dict[int, Any] = {i: _Number(arguments[i].item()) for i in fixed_floats}
        updated: list[int] = []

        def call(*passed: Any) -> tuple[Any, ...]:
            copies: list[Any] = [x.clone() if isinstance(x, torch.Tensor) else x for x in passed]
            versions = [getattr(x, "_version", 0) for x in copies]
            given = {place: numbers.get(i, copies[i]) for i, place in enumerate(self._passed)}
            given |= {place: given[i].shape[axis] for place, (i, axis) in self._sizes.items()}
            results = self._graph(*(given[place] for place in sorted(given)))
            updated[:] = [
                i for i, x in enumerate(copies) if getattr(x, "_version", 0) != versions[i]
            ]
            return (*results, *(copies[i] for i in updated))

        for x in arguments:
            if isinstance(x, torch.Tensor) and x.device.type != "cpu":
                raise Error(f"found a tensor on the device {x.device}, expected the CPU")
        with _quietly(), torch.inference_mode(False), torch.no_grad():
            exported = torch.onnx.export(
                _Traceable(self._graph, call).eval(),
                tuple(x.detach() if isinstance(x, torch.Tensor) else x for x in arguments),
                input_names=[f"input{i}" for i in range(len(arguments))],
                dynamic_shapes=(tuple(map(_open_sizes, self._examples)),),
                dynamo=True,
                verbose=False,
            )
        return exported, updated


def _example(node: torch.fx.Node) -> Any:
    return node.meta["example_value"]


def _wraps_float(node: torch.fx.Node) -> bool:
    is_double = getattr(_example(node), "dtype", None) == torch.float64
    return is_double and all(user.target == "item" for user in node.users)


def _find_sizes(examples: Sequence[Any]) -> dict[int, tuple[int, int]]:
    """Dynamo passes symbolic sizes as arguments. For each, a tensor and an axis that has it."""
    places = {
        cast(torch.SymInt, size).node.expr: (i, axis)
        for i, x in enumerate(examples)
        if isinstance(x, torch.Tensor)
        for axis, size in enumerate(x.shape)
        if isinstance(size, torch.SymInt)
    }
    return {
        i: places[x.node.expr]
        for i, x in enumerate(examples)
        if isinstance(x, torch.SymInt) and x.node.expr in places
    }


def _open_sizes(example: Any) -> Any:
    if not isinstance(example, torch.Tensor):
        return torch.export.Dim.AUTO
    axes = [axis for axis, size in enumerate(example.shape) if isinstance(size, torch.SymInt)]
    return dict.fromkeys(axes, torch.export.Dim.AUTO)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The exporter's remarks are about a call that the user did not write."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _as_input(argument: Any) -> object:
    return argument.detach() if isinstance(argument, torch.Tensor) else np.int64(argument)


def _as_tensor(array: np.ndarray) -> torch.Tensor:
    if not hasattr(ml_dtypes, array.dtype.name):
        return torch.from_numpy(array)
    bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
    return bits.view(getattr(torch, array.dtype.name))
