"""The back end of `torch.compile(model, backend="tenon")`.

AOTAutograd turns each graph that Dynamo captures into pure ATen graphs, forward and backward, and
sees to mutation, aliasing and gradients. `partition` cuts each into compiled parts, with what
Tenon lacks between them.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, cast

import torch
from functorch.compile import make_boxed_func
from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch._guards import TracingContext
from torch.fx import GraphModule, Node

from tenon.torch_backend.decompositions import decompositions, whole_upsampling
from tenon.torch_backend.nodes import base_of
from tenon.torch_backend.part import freezes
from tenon.torch_backend.partition import partition
from tenon.torch_backend.saved import keep_channels_last, normalize_again


def compile_graph(
    graph: GraphModule,
    example_inputs: Sequence[Any],
    options: dict[str, Any] | None = None,
    mode: str | None = None,
) -> Callable[..., Any]:
    """Modes choose among Inductor's settings, and mean nothing here."""

    def compile_aten(
        find_fixed: Callable[[GraphModule], set[Node]], aten: GraphModule, _: object
    ) -> Any:
        return make_boxed_func(partition(aten, find_fixed(aten), options or {}).forward)

    def compile_forward(aten: GraphModule, inputs: object) -> Any:
        _mark_what_is_only_saved(aten)
        find_fixed = _parameters if freezes(options or {}) else _parameters_without_gradients
        return compile_aten(find_fixed, aten, inputs)

    backend = aot_autograd(
        inference_compiler=functools.partial(compile_aten, _parameters),
        fw_compiler=compile_forward,
        bw_compiler=functools.partial(compile_aten, lambda _: set()),
        partition_fn=_split,
        decompositions=decompositions(),
        keep_inference_input_mutations=True,
    )
    with whole_upsampling(graph.graph):
        compiled: Callable[..., Any] = backend(graph, example_inputs)
    return compiled


def _split(joint: GraphModule, *arguments: Any, **options: Any) -> tuple[GraphModule, GraphModule]:
    """Into the forward graph and the backward one."""
    # Attention's gradient makes the softmax again, and needs neither its result nor its totals.
    gradient = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu_backward.default
    for node in joint.graph.find_nodes(op="call_function", target=gradient):
        node.args = (*node.args[:4], None, None, *node.args[6:])
    # Merging two nodes that each define a size would leave the second size undefined.
    merges = not any(node.meta.get("unbacked_bindings") for node in joint.graph.nodes)
    with config.patch(cse=config.cse and merges):
        forward, backward = min_cut_rematerialization_partition(joint, *arguments, **options)
    normalize_again(forward.graph, backward.graph, options["num_fwd_outputs"])
    keep_channels_last(forward.graph, backward.graph, options["num_fwd_outputs"])
    return forward, backward


def _mark_what_is_only_saved(graph: GraphModule) -> None:
    """The user never sees these, so their memory need not be PyTorch's."""
    metadata: Any = TracingContext.get().fw_metadata
    (outputs,) = graph.graph.output_node().args
    bases = [base_of(x) if isinstance(x, Node) else None for x in cast(Sequence[Any], outputs)]
    for node in set(bases) - {None, *bases[: metadata.num_forward]}:
        cast(Node, node).meta["is_only_saved"] = True


def _parameters(graph: GraphModule) -> set[Node]:
    """The inputs that are parameters or buffers, and so are likely the same in each call."""
    inputs = graph.graph.find_nodes(op="placeholder")
    metadata: Any = TracingContext.get().fw_metadata
    return {inputs[i] for i in metadata.static_input_indices}


def _parameters_without_gradients(graph: GraphModule) -> set[Node]:
    inputs = graph.graph.find_nodes(op="placeholder")
    metadata: Any = TracingContext.get().fw_metadata
    trained = {
        x for x, info in zip(inputs, metadata.input_info, strict=False) if info.requires_grad
    }
    return _parameters(graph) - trained
