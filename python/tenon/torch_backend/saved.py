"""Mends the choice of what the forward graph saves for the backward one, and how that lies."""

import operator
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch.fx import Graph, Node, map_arg

from tenon.torch_backend.nodes import base_of, example, hint, inverse, is_view, memory_order

aten = torch.ops.aten

# Their results' axes are not those of their inputs.
_REGROUPING = {aten.view.default, aten._unsafe_view.default, aten.bmm.default}


def normalize_again(forward: Graph, backward: Graph, results: int) -> None:
    """Saves a batch norm's bias in the place of its result, if only an activation needs that.

    The norm's own gradient saves all else that it takes to make the result, which costs less than
    writing it and reading it back. The forward graph's outputs after `results` are the saved ones.
    """
    output = forward.output_node()
    outputs = list(cast(Sequence[Node], output.args[0]))
    placeholders = {x.name: x for x in backward.find_nodes(op="placeholder")}
    gradients = backward.find_nodes(
        op="call_function", target=aten.native_batch_norm_backward.default
    )
    gradient_of = {cast(Node, node.args[5]).name: node for node in gradients if node.args[7]}
    for i, saved in enumerate(outputs[results:], results):
        norm = _batch_norm_behind(saved)
        means = [user for user in (norm.users if norm else ()) if user.name in gradient_of]
        if not norm or not means or saved.name not in placeholders:
            continue
        taken, bias = placeholders[saved.name], norm.args[2]
        inputs: list[Any] = [gradient_of[means[0].name].args[n] for n in (1, 5, 6, 2)]
        if (
            not any(
                is_view(x) or x.target is aten.convolution_backward.default for x in taken.users
            )
            and all(isinstance(x, Node) and x.op == "placeholder" for x in (*inputs, bias))
            and example(inputs[0]).dtype == example(inputs[1]).dtype == example(bias).dtype
        ):
            outputs[i], users = bias, list(taken.users)
            taken.meta["val"] = example(bias)
            with backward.inserting_before(min(users)):
                made = _normalize(backward, [*inputs, taken])
            for user in users:
                user.replace_input_with(taken, made)
    output.args = (tuple(outputs),)


def _source(node: Any) -> Any:
    while getattr(node, "target", None) in (aten.clone.default, aten.alias.default):
        node = node.args[0]
    return node


def _batch_norm_behind(node: Node) -> Any:
    """The norm whose result this is, if it is one."""
    node = _source(node)
    is_first = getattr(node, "target", None) is operator.getitem and node.args[1] == 0
    norm = node.all_input_nodes[0] if is_first else None
    measures = norm and norm.target is aten._native_batch_norm_legit_functional.default
    return norm if measures else None


def _normalize(graph: Graph, operands: Sequence[Node]) -> Node:
    """In the importer's order, so that it is rounded as it was the first time."""
    x, mean, factor, weight, bias = operands
    scale = _call(graph, aten.mul.Tensor, factor, weight)
    shape = [-1, *[1] * (example(x).dim() - 2)]
    for op, vector in ((aten.sub.Tensor, mean), (aten.mul.Tensor, scale), (aten.add.Tensor, bias)):
        x = _call(graph, op, x, _call(graph, aten.view.default, vector, shape))
    return x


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
    ordered = _call(graph, aten.permute.default, node, order)
    copy = _call(graph, aten.clone.default, ordered, memory_format=torch.contiguous_format)
    return _call(graph, aten.permute.default, copy, inverse(order))


def _call(graph: Graph, op: Any, *arguments: Any, **options: Any) -> Node:
    node = graph.call_function(op, arguments, options)
    with example(arguments[0]).fake_mode:
        node.meta["val"] = op(*map_arg(arguments, example), **options)
    return node
