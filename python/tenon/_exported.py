"""Hands an ExportedProgram over as the files that a .pt2 would hold, with no copy of its weights.

Only a source that is one brings this module in, and PyTorch with it.
"""

import functools
import json
import math
from collections.abc import Callable, Mapping
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch._export.serde import schema, serialize
from torch._subclasses import FakeTensor
from torch.export import ExportedProgram

from tenon import _native


def files_of(program: ExportedProgram) -> dict[str, np.ndarray]:
    graph = _serialized(program)
    if lacking := {node for node, _ in _native.find_aten_lacks(graph, exported=True)}:
        program = program.run_decompositions(_decompositions(program, lacking))
        graph = _serialized(program)
    return {
        "models/model.json": np.frombuffer(graph, np.uint8),
        **_tensor_files("weights", program.state_dict),
        **_tensor_files("constants", program.constants),
    }


def _serialized(program: ExportedProgram) -> bytes:
    """As torch.export.save does, though that refuses math.ceil, mixed lists and most containers."""
    writer: Any = serialize.GraphModuleSerializer(
        program.graph_signature, program.module_call_graph
    )
    writer.serialize_treespec = lambda tree: json.dumps([1, _described(tree)])
    writer.serialize_input = functools.partial(_argument, writer.serialize_input)
    try:
        with mock.patch.object(serialize, "_SYM_OPS", serialize._SYM_OPS | {math.ceil, math.floor}):
            module = writer.serialize(program.graph_module)
    except serialize.SerializeError as error:
        raise _native.Error(f"PyTorch cannot serialize the program: {error.__cause__}") from error
    whole = {
        "graph_module": module,
        "range_constraints": serialize.serialize_range_constraints(program.range_constraints),
        "guards_code": program._guards_code,
        "schema_version": {"major": schema.SCHEMA_VERSION[0]},
    }
    return serialize._to_json_bytes(whole)


def _argument(write: Callable[..., Any], value: Any, *details: Any) -> Any:
    try:
        return write(value, *details)
    except serialize.SerializeError:
        if not isinstance(value, list | tuple):
            raise
        return {"as_arguments": [write(item) for item in value]}


def _described(tree: Any) -> dict[str, Any]:
    keys = getattr(tree.context, "_fields", tree.context)
    return {
        "type": None if tree.is_leaf() else "container",
        "context": json.dumps(keys, default=str, skipkeys=True),
        "children_spec": [_described(child) for child in tree.children()],
    }


def _decompositions(program: ExportedProgram, lacking: set[str]) -> dict[Any, Any]:
    """PyTorch's own, for each op that the importer lacks, or has refused in one of these nodes."""
    from tenon.torch_backend.decompositions import decompositions

    graphs = [each.graph for each in program.graph_module.modules() if hasattr(each, "graph")]
    refused = {node.target for graph in graphs for node in graph.nodes if node.name in lacking}
    imported = set(_native.aten_ops(exported=True))
    return {
        op: formula
        for op, formula in {**decompositions(), **torch.export.default_decompositions()}.items()
        if op in refused or op.name().removeprefix("aten::") not in imported
    }


def _tensor_files(kind: str, tensors: Mapping[str, Any]) -> dict[str, np.ndarray]:
    files: dict[str, np.ndarray] = {}
    listed: dict[str, dict[str, Any]] = {}
    for number, (name, x) in enumerate(tensors.items()):
        is_plain = isinstance(x, torch.Tensor) and type(x.data) in (torch.Tensor, FakeTensor)
        listed[name] = {"path_name": str(number), "use_pickle": not is_plain}
        files[f"data/{kind}/{number}"] = np.empty(0, np.uint8)
        if not is_plain:
            continue
        if x.layout == torch.strided and not x.is_meta and not isinstance(x, FakeTensor):
            x = x.detach().cpu().resolve_conj().resolve_neg()
            storage = torch.empty(0, dtype=torch.uint8).set_(x.untyped_storage())
            files[f"data/{kind}/{number}"] = storage.numpy()
        listed[name]["tensor_meta"] = serialize.serialize_tensor_meta(x)
    text = serialize._to_json_bytes({"config": listed})
    return files | {f"data/{kind}/model_{kind}_config.json": np.frombuffer(text, np.uint8)}
