"""Chooses the parameters that gain enough from being packed to be worth a second copy."""

import dataclasses
import math
from collections.abc import Collection, Mapping, Sequence

import torch
from torch.fx import Node

from tenon import _native
from tenon.torch_backend.nodes import example, hint
from tenon.torch_backend.program import Port

aten = torch.ops.aten

# A product of fewer rows waits for memory, wherever its matrix lies.
_LEAST_ROWS = 4
# Where the kernel does not track writes, each call reads the matrix once more to look for them.
_LEAST_ROWS_IF_HASHED = 128

# The position of the first factor.
_PRODUCTS = {
    **dict.fromkeys([aten.mm, aten.bmm, aten.matmul, aten.linear], 0),
    **dict.fromkeys([aten.addmm, aten.baddbmm], 1),
}
_LOOKUPS = {aten.embedding, aten._embedding_bag, aten._embedding_bag_forward_only}


@dataclasses.dataclass(frozen=True)
class Candidate:
    """An input that may be a weight. Unless the compiler rearranges it, that costs nothing."""

    rows: float  # how often a product uses each element
    is_table: bool

    def gains(self, x: torch.Tensor) -> bool:
        if self.is_table or not self.rows:
            return False
        is_tracked = _native.can_track_pages() and not x.is_shared()
        if is_tracked and _native.is_packed(x):
            return True
        return self.rows >= (_LEAST_ROWS if is_tracked else _LEAST_ROWS_IF_HASHED)


def find_candidates(inputs: Sequence[Port], fixed: Collection[Node]) -> dict[int, Candidate]:
    """By their positions among the inputs."""
    eligible = {port.node: i for i, port in enumerate(inputs) if port.node in fixed}
    eligible = {node: i for node, i in eligible.items() if _can_be_weight(example(node))}
    if not eligible:
        return {}
    sources = {node: {node} for node in eligible}  # of each value that is made of them alone
    rows = dict.fromkeys(eligible, 0.0)
    tables: set[Node] = set()
    for node in inputs[0].node.graph.nodes:
        op = getattr(node.target, "overloadpacket", None)
        operands = [x for x in node.all_input_nodes if isinstance(example(x), torch.Tensor)]
        if op in _LOOKUPS:
            tables |= sources.get(operands[0], set())
        elif operands and all(x in sources for x in operands):
            sources[node] = set().union(*(sources[x] for x in operands))
        elif op in _PRODUCTS:
            factors = node.args[_PRODUCTS[op] :][:2]
            work = _count(node) * hint(example(factors[0]).shape[-1])
            for factor in factors:
                for each in sources.get(factor, ()):
                    rows[each] = max(rows[each], work / max(1, _count(factor)))
        elif op is aten.convolution:
            rows.update(dict.fromkeys(sources.get(node.args[1], ()), math.inf))
    if math.inf in rows.values():  # vectors may be the norms that fold into the kernels
        rows.update({x: math.inf for x in eligible if _count(x) in example(x).shape})
    return {i: Candidate(rows[node], node in tables) for node, i in eligible.items()}


def choose_weights(
    candidates: Mapping[int, Candidate], tensors: Sequence[torch.Tensor]
) -> set[int]:
    gaining = {i for i, candidate in candidates.items() if candidate.gains(tensors[i])}
    unpacked = {i for i in gaining if not _native.is_packed(tensors[i])}
    fits = sum(tensors[i].nbytes for i in unpacked) <= _native.room_for_packing()
    return gaining if fits else gaining - unpacked


def _can_be_weight(x: torch.Tensor) -> bool:
    return all(isinstance(n, int) and n > 0 for n in x.shape) and not x.is_complex()


def _count(node: Node) -> int:
    return math.prod(hint(n) for n in example(node).shape)
