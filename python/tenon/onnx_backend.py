"""Tenon as an `onnx.backend.base.Backend`. It needs the onnx package, which `tenon` does not.

outputs = tenon.onnx_backend.prepare(model).run(inputs)
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.backend import base

import tenon
from tenon._native import Error
from tenon._results import results_type


class TenonRep(base.BackendRep):  # type: ignore[misc]
    def __init__(self, model: onnx.ModelProto, **options: Any) -> None:
        defaults = {tensor.name for tensor in model.graph.initializer}
        self._inputs = [value.name for value in model.graph.input if value.name not in defaults]
        self._results = results_type([value.name for value in model.graph.output])
        self._main = tenon.compile(model, **options).main

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        if not isinstance(inputs, Mapping):
            listed = list(inputs) if isinstance(inputs, Sequence) else [inputs]
            if len(listed) != len(self._inputs):
                raise Error(f"the model was given {len(listed)} inputs, expected {self._inputs}")
            inputs = dict(zip(self._inputs, listed, strict=True))
        results = self._main(**{name: _as_input(value) for name, value in inputs.items()})
        return self._results(results if isinstance(results, tuple) else [results])


def _as_input(value: Any) -> Any:
    """A sequence stays a list, and an optional that has no value is None."""
    if isinstance(value, onnx.SequenceProto):
        return numpy_helper.to_list(value)
    if isinstance(value, onnx.OptionalProto):
        return numpy_helper.to_optional(value)
    return value if value is None or isinstance(value, list | dict) else _as_array(value)


def _as_array(value: Any) -> NDArray[Any]:
    return (
        numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)
    )


class TenonBackend(base.Backend):  # type: ignore[misc]
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> TenonRep:
        """Keywords are those of `tenon.compile`."""
        if not cls.supports_device(device):
            raise Error(f"the device is {device!r}, expected 'CPU'")
        for tolerance in ("rtol", "atol"):  # ONNX's test runner passes these on
            kwargs.pop(tolerance, None)
        return TenonRep(model, **kwargs)

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        names = [name for name in node.input if name]
        arrays = dict(inputs if isinstance(inputs, Mapping) else zip(names, inputs, strict=True))
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in zip(arrays, map(_as_array, arrays.values()), strict=True)
        ]
        outputs = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.pop("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], "node", declared, outputs),
            opset_imports=[helper.make_opsetid(node.domain, version)],
        )
        return cls.prepare(model, device, **kwargs).run(arrays)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"


is_compatible = TenonBackend.is_compatible
prepare = TenonBackend.prepare
run_model = TenonBackend.run_model
run_node = TenonBackend.run_node
supports_device = TenonBackend.supports_device
