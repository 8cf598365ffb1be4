"""Chooses the parameters that gain enough from being packed to be worth a second copy."""

import enum
import math
from collections.abc import Collection, Iterable, Mapping, Sequence

import torch
from torch.fx import Node

from tenon import _native
from tenon.torch_backend.nodes import base_of, example, hint
from tenon.torch_backend.program import Port

aten = torch.ops.aten

# A product of so few rows mostly waits for memory, wherever its matrix lies.
_FEW_ROWS = 8
# With so few, panels are no better than columns that lie along the depth, as a Linear layer's do.
_ROWS_OF_ONE_TILE = 4
# Beside a product of so many, reading the matrix once more takes little time.
_MANY_ROWS = 128

# The position of the first factor.
_PRODUCTS = {
    **dict.fromkeys([aten.mm, aten.bmm, aten.matmul, aten.linear], 0),
    **dict.fromkeys([aten.addmm, aten.baddbmm], 1),
}
_LOOKUPS = {aten.embedding, aten._embedding_bag, aten._embedding_bag_forward_only}


class Gain(enum.IntEnum):
    """From making an input a weight. Unless the compiler rearranges it, that costs nothing."""

    NONE = 0
    SLIGHT = 1  # worth having if another graph has packed it
    FAIR = 2  # worth a copy, unless each call would have to hash the parameter
    GREAT = 3


def find_gains(inputs: Sequence[Port], fixed: Collection[Node]) -> dict[int, Gain]:
    """Of the inputs that can be weights, by their positions."""
    positions = {port.node: i for i, port in enumerate(inputs)}
    gains = {port.node: Gain.NONE for port in inputs if port.node in fixed and _can_be_weight(port)}
    if not gains:
        return {}
    sources = {node: {node} for node in gains}  # of each value that is made of them alone
    tables: set[Node] = set()

    def note(nodes: Iterable[Node], gain: Gain) -> None:
        gains.update({node: max(gains[node], gain) for node in nodes})

    has_kernels = False
    for node in inputs[0].node.graph.nodes:
        op = getattr(node.target, "overloadpacket", None)
        operands = [x for x in node.all_input_nodes if isinstance(example(x), torch.Tensor)]
        if op in _LOOKUPS:
            tables |= sources.get(operands[0], set())
        elif operands and all(x in sources for x in operands):
            sources[node] = set().union(*(sources[x] for x in operands))
        elif op in _PRODUCTS:
            left, right = node.args[_PRODUCTS[op] :][:2]
            for factor, depth_axis in ((left, -1), (right, -1 if op is aten.linear else -2)):
                if factor in sources:
                    note(sources[factor], _gain_in_product(node, factor, depth_axis))
        elif op is aten.convolution and node.args[1] in sources:
            note(sources[node.args[1]], Gain.GREAT)
            has_kernels = True
    if has_kernels:  # vectors may be the norms that fold into those
        note([x for x in gains if example(x).numel() in example(x).shape], Gain.GREAT)
    return {positions[x]: Gain.NONE if x in tables else gain for x, gain in gains.items()}


def choose_weights(gains: Mapping[int, Gain], tensors: Sequence[torch.Tensor]) -> set[int]:
    are_trackable = _native.are_trackable([tensors[i] for i in gains])
    unpacked = {i for i in gains if not _native.is_packed(tensors[i])}
    gaining = {
        i
        for (i, gain), is_trackable in zip(gains.items(), are_trackable, strict=True)
        if gain >= (Gain.GREAT if not is_trackable else Gain.FAIR if i in unpacked else Gain.SLIGHT)
    }
    fits = sum(tensors[i].nbytes for i in gaining & unpacked) <= _native.room_for_packing()
    return gaining if fits else gaining - unpacked


def _can_be_weight(port: Port) -> bool:
    """One that each call has to copy would seem new each time."""
    x, dense = example(port.node), 1
    for axis in reversed(port.order):
        size = x.shape[axis]
        if not isinstance(size, int) or size == 0 or (size > 1 and hint(x.stride(axis)) != dense):
            return False
        dense *= size
    return not x.is_complex() and not x.is_neg()


def _gain_in_product(product: Node, factor: Node, depth_axis: int) -> Gain:
    matrix, result = example(factor), example(product)
    if matrix.dim() < 2:
        return Gain.NONE
    rows = _count(result) * hint(matrix.shape[depth_axis]) // max(1, _count(matrix))
    if rows >= _MANY_ROWS:
        return Gain.GREAT
    has_dense_depth = hint(matrix.stride(depth_axis)) == 1
    may_grow = not all(isinstance(n, int) for n in result.shape)
    is_computed = base_of(factor).op == "call_function"  # as autocast's narrow copy is
    if rows > _FEW_ROWS or may_grow or is_computed:
        return Gain.FAIR
    return Gain.NONE if has_dense_depth and rows <= _ROWS_OF_ONE_TILE else Gain.SLIGHT


def _count(x: torch.Tensor) -> int:
    return math.prod(hint(n) for n in x.shape)
