"""Decides where each node of an ATen graph runs: in which compiled part, or in PyTorch."""

import operator
import warnings

import torch
from torch._ops import OpOverload
from torch.fx import Graph, Node
from torch.utils._sympy.symbol import SymT, symbol_is_type

from tenon import _native
from tenon.torch_backend.nodes import SYMBOLIC, example, formula, is_imported, is_view, producer
from tenon.torch_backend.program import Program, can_describe

aten = torch.ops.aten

# Their graphs are compiled, and PyTorch only calls them.
CONTROL_FLOW = {"cond", "while_loop", "invoke_subgraph", "map_impl", "scan"}

# These read no more of their first argument than its type, its shape and its strides.
_DRAWS_LIKE = {
    aten.bernoulli.p,
    aten.rand_like.default,
    aten.randn_like.default,
    aten.randint_like.default,
    aten.randint_like.low_dtype,
    aten.normal_functional.default,
    aten.uniform.default,
    aten.exponential.default,
}
_REPLAYED_DRAWS = {"run_and_save_rng_state", "run_with_rng_state"}  # of checkpointed code
_CHECKS = {aten._assert_scalar.default, aten.sym_constrain_range_for_size.default}

_warned_of: set[str] = set()


class Placement:
    """Steps alternate: PyTorch runs the even ones, and each odd one is a compiled part.

    A view has no step, and nor has arithmetic on sizes. Each is made again wherever it is used. So
    a result that is a view shares its base's memory, as in eager, and a part sees a weight through
    its transpose.
    """

    def __init__(self, graph: Graph) -> None:
        self.steps: dict[Node, int] = {}
        self._in_pytorch = _find_pytorch_nodes(graph)
        self._place_pytorch_nodes_early(graph)
        self._place_compiled_nodes_late(graph)

    def sources(self, node: Node) -> list[Node]:
        """The nodes with steps that a node reads."""
        found = []
        for each in node.all_input_nodes[1 if draws_like(node) else 0 :]:
            if each in self.steps:
                found.append(each)
            elif not is_size(each) or _depends_on_data(each):
                found += self.sources(each)
        return found

    def _place_pytorch_nodes_early(self, graph: Graph) -> None:
        last = 0  # PyTorch's nodes keep their order, since they may draw numbers or have effects
        for node in graph.nodes:
            if node.op in ("placeholder", "get_attr"):
                self.steps[node] = 0
            elif node.op == "call_function" and not self._is_made_where_used(node):
                earliest = max((self.steps[each] for each in self.sources(node)), default=0)
                if is_update(node):
                    earliest = max(self.steps.values())
                if producer(node) in self._in_pytorch:
                    last = self.steps[node] = max(last, earliest + earliest % 2)
                else:
                    self.steps[node] = earliest | 1

    def _place_compiled_nodes_late(self, graph: Graph) -> None:
        """So that what is cheap to make, such as a mask, is made in the part that needs it."""
        final = max((step for step in self.steps.values() if step % 2), default=1)
        latest: dict[Node, int] = {}
        for node in reversed(graph.nodes):
            if node not in self.steps:
                continue
            if self.steps[node] % 2 and node.target is not operator.getitem:
                results = [node, *(user for user in node.users if producer(user) is node)]
                step = min(latest.get(each, final) for each in results)
                self.steps.update({each: step for each in results if each in self.steps})
            elif self.steps[node] % 2:
                continue
            for source in self.sources(node):
                latest[source] = min(latest.get(source, final), (self.steps[node] - 1) | 1)

    def _is_made_where_used(self, node: Node) -> bool:
        return is_size(node) or (is_view(node) and producer(node) not in self._in_pytorch)


def is_size(node: Node) -> bool:
    """Whether it is a number that follows from other numbers and from shapes."""
    op = producer(node).target
    reads_data = isinstance(op, OpOverload) and not op.name().startswith("aten::sym_")
    is_number = isinstance(example(node), (*SYMBOLIC, int, float))
    return node.op == "call_function" and is_number and not reads_data and producer(node) is node


def is_update(node: Node) -> bool:
    """AOTAutograd ends a graph with these, for the inputs that it changes."""
    return node.target is aten.copy_.default


def draws_like(node: Node) -> bool:
    return node.target in _DRAWS_LIKE


def _depends_on_data(node: Node) -> bool:
    symbols = formula(example(node)).free_symbols
    return not all(symbol_is_type(symbol, SymT.SIZE) for symbol in symbols)


def _find_pytorch_nodes(graph: Graph) -> set[Node]:
    calls = [node for node in graph.nodes if node.op == "call_function" and not is_size(node)]
    ops = [node for node in calls if producer(node) is node]
    expected = {node for node in ops if _belongs_to_pytorch(node)}
    reasons = {node: why for node in ops if node not in expected and (why := _objection(node))}
    ruled_out = expected | reasons.keys()
    candidates = [node for node in calls if producer(node) not in ruled_out and not is_update(node)]
    by_name = {node.name: node for node in candidates}
    for name, reason in _native.find_aten_lacks(Program(candidates, [], {}).json):
        reasons[by_name[name]] = reason
    for node, reason in reasons.items():
        if not (is_view(node) and _is_only_returned(node)) and not is_update(node):
            _warn_once(node, reason)
    return expected | reasons.keys()


def _objection(node: Node) -> str | None:
    """One that can be told without asking the importer."""
    if not can_describe(node):
        return "it has a tensor that is sparse, of an unknown type or not on the CPU"
    return None if is_imported(node.target) or is_update(node) else "Tenon lacks it"


def _belongs_to_pytorch(node: Node) -> bool:
    """PyTorch's own generator draws the random numbers, so they are eager's."""
    op = node.target
    if not isinstance(op, OpOverload):
        return getattr(op, "__name__", "") in CONTROL_FLOW | _REPLAYED_DRAWS
    if op is aten.empty.memory_format:
        return all(map(_belongs_to_pytorch, node.users))
    draws = torch.Tag.nondeterministic_seeded in op.tags and "attention" not in op.name()
    return draws or op in _CHECKS or op is aten._local_scalar_dense.default


def _is_only_returned(node: Node) -> bool:
    return all(
        user.op == "output" or (is_view(user) and _is_only_returned(user)) for user in node.users
    )


def _warn_once(node: Node, reason: str) -> None:
    wrapped = [each for each in node.args[:2] if isinstance(each, OpOverload)]  # for its effects
    name = str(wrapped[0] if wrapped else node.target)
    if name not in _warned_of:
        _warned_of.add(name)
        warnings.warn(f"{name} runs in PyTorch, between compiled parts: {reason}", stacklevel=1)
