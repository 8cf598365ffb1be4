"""Makes of an ATen graph a function that calls compiled parts, and PyTorch between them."""

import contextlib
import math
import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

import sympy
import torch
from torch._guards import detect_fake_mode
from torch.fx import Graph, GraphModule, Node, map_arg
from torch.utils._sympy.printers import PythonPrinter

from tenon.torch_backend.draws import bernoulli
from tenon.torch_backend.nodes import SYMBOLIC, example, formula, has_gaps_or_repeats, is_view
from tenon.torch_backend.part import Part
from tenon.torch_backend.placement import (
    CONTROL_FLOW,
    Placement,
    draws_like,
    is_size,
    is_update,
    mutates,
)
from tenon.torch_backend.program import Program


def partition(
    traced: GraphModule, fixed: Collection[Node], options: Mapping[str, Any]
) -> GraphModule:
    """The `fixed` inputs are likely to be the same in each call."""
    for node in traced.graph.nodes:
        if getattr(node.target, "__name__", "") in CONTROL_FLOW:
            for name in (
                str(each.target) for each in node.all_input_nodes if each.op == "get_attr"
            ):
                body = getattr(traced, name)
                if isinstance(body, GraphModule) and not body.meta.get("is_partitioned"):
                    setattr(traced, name, partition(body, (), options))
    constants = traced.graph.find_nodes(op="get_attr", sort=False)
    _supply_examples(traced)
    outer = GraphModule(traced, _Outer(traced.graph, {*fixed, *constants}, options).graph)
    outer.meta["is_partitioned"] = True
    outer.recompile()
    return outer


def _supply_examples(traced: GraphModule) -> None:
    """AOTAutograd leaves them out for constants, and for the draws that a gradient repeats."""
    for node in traced.graph.find_nodes(op="get_attr", sort=False):
        node.meta.setdefault("val", operator.attrgetter(node.target)(traced))
    replay = torch._prims.rng_prims.run_with_rng_state
    for node in traced.graph.find_nodes(op="call_function", target=replay):
        (_, draw, *arguments), keywords = map_arg((node.args, node.kwargs), example)
        with detect_fake_mode(arguments) or contextlib.nullcontext():
            node.meta["val"] = draw(*arguments, **keywords)


class _Outer:
    """Builds the graph that Python runs."""

    def __init__(self, traced: Graph, fixed: set[Node], options: Mapping[str, Any]) -> None:
        self.graph = Graph()
        self._fixed, self._options = fixed, options
        self._placement = Placement(traced)
        self._values: dict[Node, Any] = {}
        self._numbers: dict[sympy.Basic, Node] = {}
        self._finders: dict[sympy.Basic, tuple[Callable[..., Any], tuple[Any, ...]]] = {}

        steps = self._placement.steps
        output = traced.output_node()
        self._leaving = {
            source
            for node in [*steps, output]
            for source in self._placement.sources(node)
            if steps[source] != steps.get(node)
        }
        for step in sorted(set(steps.values())):
            nodes = [node for node in steps if steps[node] == step]
            if step % 2:
                self._call_part(nodes)
            else:
                for node in nodes:
                    self._run_in_pytorch(node)
        self.graph.output(map_arg(output.args[0], self._value))

    def _call_part(self, nodes: list[Node]) -> None:
        copies = [node for node in nodes if is_update(node)]
        updates = {node.all_input_nodes[0]: node.all_input_nodes[-1] for node in copies}
        results = [node for node in nodes if node in self._leaving and not is_update(node)]
        program = Program(self._with_views(nodes), results, updates)
        part = Part(program, self._fixed - updates.keys(), self._options)

        def compiled_part(*arguments: Any) -> Any:
            return part(*arguments)

        numbers = [self._number(term) for term in program.numbers]
        tensors = [self._value(port.node) for port in program.inputs]
        made = self.graph.call_function(compiled_part, (*numbers, *tensors))
        for i, node in enumerate(results):
            self._values[node] = self.graph.call_function(operator.getitem, (made, i))
            if has_gaps_or_repeats(example(node)):
                strides = self._sizes(example(node).stride())
                self._values[node] = self.graph.call_function(
                    _restride, (self._values[node], strides)
                )
        self._values.update({node: self._value(node.all_input_nodes[0]) for node in copies})

    def _with_views(self, nodes: list[Node]) -> list[Node]:
        found, pending = set(nodes), list(nodes)
        while pending:
            for each in pending.pop().all_input_nodes:
                if each not in self._placement.steps and each not in found and not is_size(each):
                    found.add(each)
                    pending.append(each)
        return sorted(node for node in found if not is_update(node))

    def _take_views_of(self, base: Node, before: Node) -> None:
        """They are to stay with the storage that the base has now."""
        for view in filter(is_view, base.users):
            if view not in self._placement.steps and view < before:
                self._value(view)

    def _run_in_pytorch(self, node: Node) -> None:
        for operand in node.all_input_nodes if mutates(node) else ():
            self._take_views_of(operand, before=node)
        if draws_like(node):
            x = example(node.all_input_nodes[0])
            layout = (self._sizes(x.shape), self._sizes(x.stride()))
            like = self.graph.call_function(
                torch.empty_strided, layout, {"dtype": x.dtype, "device": x.device}
            )
            first = node.args[0]
            copy = self.graph.node_copy(
                node, lambda each: like if each is first else self._value(each)
            )
            if node.target is torch.ops.aten.bernoulli.p and not node.kwargs:
                copy.target = bernoulli
        else:
            copy = self.graph.node_copy(node, self._value)
        self._values[node] = copy
        self._note_symbols(copy, example(node))

    def _note_symbols(self, node: Node, x: object) -> None:
        if isinstance(x, SYMBOLIC):
            self._numbers.setdefault(formula(x), node)
        elif isinstance(x, torch.Tensor) and x.layout == torch.strided:
            for find, sizes in ((torch.Tensor.size, x.shape), (torch.Tensor.stride, x.stride())):
                for axis, size in enumerate(sizes):
                    if isinstance(size, torch.SymInt):
                        self._finders.setdefault(formula(size), (find, (node, axis)))

    def _value(self, node: Node) -> Any:
        if node not in self._values:
            self._values[node] = (
                self._sizes([example(node)])[0]
                if is_size(node)
                else self.graph.node_copy(node, self._value)
            )
        return self._values[node]

    def _sizes(self, sizes: Any) -> list[Any]:
        return [self._number(formula(n)) if isinstance(n, SYMBOLIC) else n for n in sizes]

    def _number(self, term: sympy.Basic) -> Node:
        if term not in self._numbers:
            if term in self._finders or term.is_Symbol:
                find, arguments = self._finders[term]
                self._numbers[term] = self.graph.call_method(find.__name__, arguments)
            else:
                symbols = sorted(term.free_symbols, key=str)
                source = f"lambda {', '.join(map(str, symbols))}: {PythonPrinter().doprint(term)}"
                compute = eval(source, {"math": math, "torch": torch, "__name__": __name__})
                compute.__name__ = "size"
                self._numbers[term] = self.graph.call_function(
                    compute, tuple(map(self._number, symbols))
                )
        return self._numbers[term]


def _restride(x: torch.Tensor, strides: list[int]) -> torch.Tensor:
    """Mostly only the stride of an axis of size 1 differs, and nothing has to move."""
    if all(n <= 1 or old == new for n, old, new in zip(x.shape, x.stride(), strides, strict=True)):
        return x.as_strided(x.shape, strides).detach()
    result = x.new_empty_strided(x.shape, strides)
    once = tuple(slice(1 if stride == 0 else None) for stride in strides)
    result[once] = x[once]
    return result
