"""Tenon as an `onnx.backend.base.Backend`. It needs the onnx package, which `tenon` does not.

    outputs = tenon.onnx_backend.prepare(model).run(inputs)

ONNX lets an input decide even the rank of a result, as when it lists the axes to squeeze. Such a
model is compiled when it is run, and again for each new value of those inputs.
"""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from onnx.backend import base

import tenon
from tenon._native import Error, NeedsValuesError
from tenon._results import results_type

_MOST_VARIANTS = 64


class TenonRep(base.BackendRep):  # type: ignore[misc]
    def __init__(self, model: onnx.ModelProto, **options: Any) -> None:
        self._model, self._options = model, options
        constants = {tensor.name for tensor in model.graph.initializer}
        self._inputs = [value for value in model.graph.input if value.name not in constants]
        self._results = results_type([value.name for value in model.graph.output])
        self._shapeless = [
            value.name
            for value in self._inputs
            if value.type.HasField("tensor_type") and not value.type.tensor_type.HasField("shape")
        ]
        self._fixed: set[str] = set()
        self._compile = functools.lru_cache(_MOST_VARIANTS)(self._compile_variant)
        if not self._shapeless:
            try:
                self._compile((), ())
            except NeedsValuesError as error:
                self._fix(error)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        arrays = self._by_name(inputs)
        while True:
            values = tuple(
                numpy_helper.from_array(arrays[name], name).SerializeToString()
                for name in sorted(self._fixed)
            )
            try:
                module = self._compile(values, tuple(arrays[n].shape for n in self._shapeless))
                break
            except NeedsValuesError as error:
                self._fix(error)
        results = module.main(*(x for name, x in arrays.items() if name not in self._fixed))
        return self._results(results if isinstance(results, tuple) else [results])

    def _fix(self, error: NeedsValuesError) -> None:
        if self._fixed.issuperset(error.inputs):
            raise error
        self._fixed.update(error.inputs)

    def _by_name(self, inputs: Any) -> dict[str, NDArray[Any]]:
        names = [value.name for value in self._inputs]
        if not isinstance(inputs, Mapping):
            listed = list(inputs) if isinstance(inputs, Sequence) else [inputs]
            if len(listed) != len(names):
                raise Error(f"the model was given {len(listed)} inputs, expected {names}")
            inputs = dict(zip(names, listed, strict=True))
        if set(inputs) != set(names):
            raise Error(f"the model was given the inputs {list(inputs)}, expected {names}")
        return {name: _as_array(inputs[name]) for name in names}

    def _compile_variant(
        self, values: tuple[bytes, ...], shapes: tuple[tuple[int, ...], ...]
    ) -> tenon.Module:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        model.graph.initializer.extend(map(onnx.TensorProto.FromString, values))
        declared = {value.name: value.type for value in model.graph.input}
        for name, shape in zip(self._shapeless, shapes, strict=True):
            element = declared[name].tensor_type.elem_type
            declared[name].CopyFrom(helper.make_tensor_type_proto(element, shape))
        return tenon.compile(model, **self._options)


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
