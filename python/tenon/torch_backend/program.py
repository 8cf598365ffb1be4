"""Hands nodes of an ATen graph to the importer, as JSON in the schema of `torch.export.save`."""

import dataclasses
import json
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import sympy
import torch
from torch._ops import OpOverload
from torch.fx import Node
from torch.utils._pytree import tree_leaves

from tenon.torch_backend.nodes import SYMBOLIC, base_of, example, formula, inverse, memory_order

Json = dict[str, Any]

_SCALAR_TYPES = {
    getattr(torch, name): number
    for number, name in {
        1: "uint8", 2: "int8", 3: "int16", 4: "int32", 5: "int64", 6: "float16", 7: "float32",
        8: "float64", 10: "complex64", 11: "complex128", 12: "bool", 13: "bfloat16", 28: "uint16",
        29: "float8_e4m3fn", 30: "float8_e5m2", 31: "float8_e4m3fnuz", 32: "float8_e5m2fnuz",
        33: "float8_e8m0fnu", 34: "uint32", 35: "uint64",
    }.items()
}  # fmt: skip
_STRIDED = 7
_INTEGER_FUNCTIONS = {"Add", "Mul", "Max", "Min", "FloorDiv", "CleanDiv", "Mod", "PythonMod"}
_PLAIN_KINDS = {bool: "bool", int: "int", str: "string"}


@dataclasses.dataclass(frozen=True)
class Port:
    """A tensor that is passed dense, with its axes in the order of PyTorch's memory."""

    node: Node
    order: Sequence[int]


def can_describe(node: Node) -> bool:
    values = tree_leaves([example(each) for each in (node, *node.all_input_nodes)])
    return all(
        x.device.type == "cpu" and x.layout == torch.strided and x.dtype in _SCALAR_TYPES
        for x in values
        if isinstance(x, torch.Tensor)
    )


class Program:
    """Its function takes the `numbers`, and then the `inputs`. It gives the `results`, and then the
    new values of the `updated` inputs, in their place."""

    def __init__(
        self, nodes: Sequence[Node], results: Sequence[Node], updates: Mapping[Node, Node]
    ) -> None:
        self._tensors: Json = {}
        self._integers: Json = {}
        self._ranges: Json = {}
        self._nodes: list[Json] = []
        self._numbers: dict[sympy.Basic, Json] = {}

        used = [each for node in nodes for each in node.all_input_nodes]
        made = set(nodes)
        self.inputs = [
            _port(node)
            for node in dict.fromkeys([*used, *updates.values(), *updates])
            if node not in made and isinstance(example(node), torch.Tensor)
        ]
        self.results = [_port(node) for node in results]
        self.updated = [port for port in self.inputs if port.node in updates]

        inputs = [self._take(port) for port in self.inputs]
        for node in nodes:
            if node.target is not operator.getitem:
                self._add(node)
        new_values = [Port(updates[port.node], port.order) for port in self.updated]
        outputs = [self._give(port, i) for i, port in enumerate([*self.results, *new_values])]
        self.numbers = list(self._numbers)
        self.json = self._write([*self._numbers.values(), *inputs], outputs)

    @staticmethod
    def name_of(port: Port) -> str:
        return f"in_{port.node.name}"

    def _write(self, inputs: list[Json], outputs: list[Json]) -> bytes:
        graph = {
            "inputs": inputs,
            "outputs": outputs,
            "nodes": self._nodes,
            "tensor_values": self._tensors,
            "sym_int_values": self._integers,
        }
        roles: list[Json] = [{"user_output": {}}] * len(self.results) + [
            {"user_input_mutation": {"user_input_name": self.name_of(port)}}
            for port in self.updated
        ]
        signature = {"input_specs": [{"user_input": {}}] * len(inputs), "output_specs": roles}
        program = {
            "graph_module": {"graph": graph, "signature": signature},
            "range_constraints": self._ranges,
            "schema_version": {"major": 8},
        }
        return json.dumps(program).encode()

    def _take(self, port: Port) -> Json:
        x = example(port.node)
        stored = self._declare(self.name_of(port), x, port.order)
        self._permute(stored, inverse(port.order), self._declare(port.node.name, x))
        return stored

    def _give(self, port: Port, number: int) -> Json:
        stored = self._declare(f"out_{number}", example(port.node), port.order)
        self._permute(self._argument(port.node), port.order, stored)
        return stored

    def _permute(self, source: Json, order: Sequence[int], result: Json) -> None:
        self._append("aten.permute.default", {"self": source, "dims": {"as_ints": order}}, [result])

    def _add(self, node: Node) -> None:
        op = node.target
        assert isinstance(op, OpOverload)
        names = [argument.name for argument in op._schema.arguments]
        given = {**dict(zip(names, node.args, strict=False)), **node.kwargs}
        if "as_strided" in op.name() and _knows_offset(node, given):
            self._declare_strides(node.all_input_nodes[0])
        if isinstance(example(node), list | tuple):
            picked = {user.args[1]: user.name for user in node.users}
            outputs = [
                self._declare(picked.get(i, f"{node.name}.{i}"), x)
                for i, x in enumerate(example(node))
            ]
        else:
            outputs = [] if example(node) is None else [self._declare(node.name, example(node))]
        arguments = {name: self._argument(value) for name, value in given.items()}
        self._append(str(op), arguments, outputs, name=node.name, trace=node.stack_trace)

    def _append(
        self, op: str, inputs: Json, outputs: list[Json], name: str = "", trace: str | None = None
    ) -> None:
        self._nodes.append(
            {
                "target": f"torch.ops.{op}",
                "name": name,
                "inputs": [{"name": key, "arg": value} for key, value in inputs.items()],
                "outputs": outputs,
                "metadata": {"stack_trace": (trace or "")[(trace or "").rfind('File "') :]},
            }
        )

    def _declare(self, name: str, x: object, order: Sequence[int] | None = None) -> Json:
        if not isinstance(x, torch.Tensor):
            return {"as_none": True}
        sizes = [self._size(x.shape[axis]) for axis in order or range(x.dim())]
        self._tensors[name] = {"dtype": _SCALAR_TYPES[x.dtype], "sizes": sizes, "layout": _STRIDED}
        return {"as_tensor": {"name": name}}

    def _declare_strides(self, node: Node) -> None:
        self._tensors[node.name]["strides"] = [self._size(n) for n in example(node).stride()]
        self._tensors[node.name]["storage_offset"] = self._size(example(node).storage_offset())

    def _argument(self, value: Any) -> Json:
        if isinstance(value, Node):
            if not isinstance(example(value), (*SYMBOLIC, int, float)):
                return {"as_tensor": {"name": value.name}}
            value = example(value)
        if isinstance(value, SYMBOLIC):
            return self._symbolic(value)
        if isinstance(value, list | tuple):
            return {"as_arguments": [self._argument(item) for item in value]}
        if isinstance(value, float):
            return {"as_float": _real(value)}
        if isinstance(value, complex):
            return {"as_complex": {"real": _real(value.real), "imag": _real(value.imag)}}
        if isinstance(value, torch.dtype):
            return {"as_scalar_type": _SCALAR_TYPES.get(value, 0)}
        if type(value) in _PLAIN_KINDS:
            return {f"as_{_PLAIN_KINDS[type(value)]}": value}
        return {"as_none": True} if value is None else {"as_custom_obj": {}}

    def _symbolic(self, value: Any) -> Json:
        if not formula(value).free_symbols:
            return self._argument(value.node.pytype(formula(value)))
        if not isinstance(value, torch.SymInt):
            return self._number(formula(value), value.node.pytype.__name__)
        name = f"size_{len(self._integers)}"
        self._integers[name] = self._size(value)
        return {"as_sym_int": {"as_name": name}}

    def _size(self, size: int | torch.SymInt) -> Json:
        if isinstance(size, int):
            return {"as_int": size}
        return {"as_expr": {"expr_str": self._spell(formula(size))}}

    def _spell(self, term: Any) -> str:
        """What the importer cannot follow, such as int(n * 1.5), is a number that Python passes."""
        if term.is_Integer:
            return f"Integer({term})"
        if term.is_Pow and term.exp.is_Integer and term.exp > 1:
            return f"Mul({', '.join([self._spell(term.base)] * int(term.exp))})"
        if type(term).__name__ in _INTEGER_FUNCTIONS and all(x.is_integer for x in term.args):
            return f"{type(term).__name__}({', '.join(map(self._spell, term.args))})"
        name = self._number(term, "int")["as_sym_int"]["as_name"]
        self._integers[name] = {"as_expr": {"expr_str": f"Symbol('{name}')"}}
        least = 1 if term.is_positive else 0 if term.is_nonnegative else None
        self._ranges[name] = {"min_val": least, "max_val": None}
        return f"Symbol('{name}')"

    def _number(self, term: sympy.Basic, kind: str) -> Json:
        name = f"s{len(self._numbers)}"
        return self._numbers.setdefault(term, {f"as_sym_{kind}": {"as_name": name}})


def _knows_offset(node: Node, arguments: Json) -> bool:
    """An offset counts from the start of the storage, where an input's place has no guard."""
    is_input = base_of(node.all_input_nodes[0]).op == "placeholder"
    return arguments.get("storage_offset") is None or not is_input


def _port(node: Node) -> Port:
    return Port(node, memory_order(example(node)))


def _real(number: float) -> float | str:
    return number if math.isfinite(number) else json.dumps(number)
