"""Decides where each node of an ATen graph runs: in which compiled part, or in PyTorch."""

import operator
import warnings

import torch
from torch._ops import OpOverload
from torch.fx import Graph, Node
from torch.utils._sympy.symbol import SymT, symbol_is_type

from tenon import _native
from tenon.torch_backend.nodes import (
    SYMBOLIC,
    base_of,
    example,
    formula,
    is_imported,
    is_view,
    producer,
)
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
        highest = barrier = 0
        for node in graph.nodes:
            if node.op in ("placeholder", "get_attr"):
                self.steps[node] = 0
            elif node.op == "call_function" and not self._is_made_where_used(node):
                earliest = max([barrier, *(self.steps[each] for each in self.sources(node))])
                if mutates(node):
                    earliest = highest
                if producer(node) in self._in_pytorch:
                    last = self.steps[node] = max(last, earliest + earliest % 2)
                    barrier = last if mutates(node) else barrier
                else:
                    self.steps[node] = earliest | 1
                highest = max(highest, self.steps[node])

    def _place_compiled_nodes_late(self, graph: Graph) -> None:
        """So that what is cheap to make, such as a mask, is made in the part that needs it."""
        final = max((step for step in self.steps.values() if step % 2), default=1)
        latest: dict[Node, int] = {}
        for node in reversed(self.steps):
            if self.steps[node] % 2 == 0:
                final = min(final, self.steps[node] - 1) if mutates(node) else final
            elif node.target is operator.getitem:
                continue
            else:
                results = [each for each in (node, *node.users) if producer(each) is node]
                step = min(final, *(latest.get(each, final) for each in results))
                self.steps.update(dict.fromkeys(results, step))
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


def mutates(node: Node) -> bool:
    """Whether it may change the values or the storage of an input."""
    op = node.target
    if isinstance(op, OpOverload):
        return bool(op._schema.is_mutable) or not (op._schema.returns or op.namespace == "aten")
    return getattr(op, "__name__", "") == "with_effects"


def is_update(node: Node) -> bool:
    """A change of an input's values, which a compiled part makes in place."""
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
        if not _cuts_nothing(node):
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
    moves_storage = mutates(node) and not is_update(node)
    return draws or moves_storage or op in _CHECKS or op is aten._local_scalar_dense.default


def _cuts_nothing(node: Node) -> bool:
    """It is a view of an input or on its way out, or an update of what is not Tenon's anyway."""
    if is_view(node):
        return base_of(node).op == "placeholder" or _is_only_returned(node)
    return is_update(node)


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
