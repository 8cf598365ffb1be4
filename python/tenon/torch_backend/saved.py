"""Chooses how the tensors lie that the forward graph saves for the backward one."""

from collections.abc import Sequence
from typing import Any, cast

import torch
from torch.fx import Graph, Node

from tenon.torch_backend.nodes import base_of, example, hint, inverse, memory_order

aten = torch.ops.aten

# Their results' axes are not those of their inputs.
_REGROUPING = {aten.view.default, aten._unsafe_view.default, aten.bmm.default}


def keep_channels_last(forward: Graph, backward: Graph, results: int) -> None:
    """Convolutions work with the channels last, so that is how what they make is passed on.

    The forward graph's outputs after the first `results` are the saved ones.
    """
    channel_axes = _find_channel_axes(forward)
    output = forward.output_node()
    outputs = list(cast(Sequence[Node], output.args[0]))
    seen_by_user = {base_of(x) for x in outputs[:results] if isinstance(x, Node)}
    placeholders = {x.name: x for x in backward.find_nodes(op="placeholder")}
    first_op = next(node for node in backward.nodes if node.op != "placeholder")
    for i, saved in enumerate(outputs[results:], results):
        if saved not in channel_axes or base_of(saved) in seen_by_user:
            continue
        x, channels = example(saved), channel_axes[saved]
        if hint(x.stride(channels)) == 1 or saved.name not in placeholders:
            continue
        order = [*(axis for axis in memory_order(x) if axis != channels), channels]
        with forward.inserting_before(output):
            outputs[i] = _in_order(forward, saved, order)
        # An op that runs in PyTorch still gets the strides that it was traced with.
        taken = placeholders[saved.name]
        users, taken.meta["val"] = list(taken.users), example(outputs[i])
        with backward.inserting_before(first_op):
            restored = _in_order(backward, taken, memory_order(x))
        for user in users:
            user.replace_input_with(taken, restored)
    output.args = (tuple(outputs),)


def _find_channel_axes(graph: Graph) -> dict[Node, int]:
    axes: dict[Node, int] = {}
    for node in graph.nodes:
        made = example(node)
        x = made[0] if isinstance(made, list | tuple) and made else made
        source = next((each for each in node.all_input_nodes if each in axes), None)
        if node.target is aten.convolution.default:
            axes[node] = 1
        elif source is None or not isinstance(x, torch.Tensor) or x.dim() != _rank(source):
            continue
        elif node.target is aten.permute.default:
            order = [axis % x.dim() for axis in cast(Sequence[int], node.args[1])]
            axes[node] = order.index(axes[source])
        elif node.target not in _REGROUPING:
            axes[node] = axes[source]
    return axes


def _rank(node: Node) -> int:
    made = example(node)
    return int((made[0] if isinstance(made, list | tuple) else made).dim())


def _in_order(graph: Graph, node: Node, order: list[int]) -> Node:
    """A copy whose axes lie in memory in this order."""
    steps: list[tuple[Any, tuple[Any, ...], dict[str, Any]]] = [
        (aten.permute.default, (order,), {}),
        (aten.clone.default, (), {"memory_format": torch.contiguous_format}),
        (aten.permute.default, (inverse(order),), {}),
    ]
    for op, arguments, options in steps:
        x = example(node)
        node = graph.call_function(op, (node, *arguments), options)
        with x.fake_mode:
            node.meta["val"] = op(x, *arguments, **options)
    return node
