"""ONNX's element types, by their codes and their names in ONNX Runtime and in NumPy."""

import re
from typing import Any

import numpy as np

from tenon._native import Error

FLOAT, STRING = 1, 8

# In the order of TensorProto.DataType. NumPy's name follows, where it differs.
_TYPES = [
    "undefined:void", "float:float32", "uint8", "int8", "uint16", "int16", "int32", "int64",
    "string:object", "bool", "float16", "double:float64", "uint32", "uint64", "complex64",
    "complex128", "bfloat16", "float8e4m3fn:float8_e4m3fn", "float8e4m3fnuz:float8_e4m3fnuz",
    "float8e5m2:float8_e5m2", "float8e5m2fnuz:float8_e5m2fnuz", "uint4", "int4",
    "float4e2m1:float4_e2m1fn", "float8e8m0:float8_e8m0fnu", "uint2", "int2",
    "float6e2m3:float6_e2m3fn", "float6e3m2:float6_e3m2fn",
]  # fmt: skip
_NAMES = {code: names.partition(":")[0] for code, names in enumerate(_TYPES)}
_DTYPES = {code: np.dtype(names.rpartition(":")[2]) for code, names in enumerate(_TYPES)}
_CODES = {dtype.name: code for code, dtype in _DTYPES.items()}


def name_of(code: int) -> str:
    return _NAMES.get(code, "undefined")


def dtype_of(element_type: Any) -> np.dtype[Any]:
    """Of a code, or of whatever NumPy takes for a type."""
    if not isinstance(element_type, int):
        dtype: np.dtype[Any] = np.dtype(element_type)
        return dtype
    if element_type == 0 or element_type not in _DTYPES:
        raise Error(f"ONNX has no element type {element_type}")
    return _DTYPES[element_type]


def is_packed(code: int) -> bool:
    """Whether ONNX stores its elements in less than a byte each."""
    return re.match(r"u?int[24]$|float[46]e", name_of(code)) is not None


def code_of(dtype: np.dtype[Any]) -> int:
    return STRING if dtype.kind in "SUT" else _CODES.get(dtype.name, 0)


def code_of_mlir(name: str) -> int:
    """Of a type as a compiled function spells it."""
    spelled = {"i1": "bool", "f16": "float16", "f32": "float", "f64": "double", "bf16": "bfloat16"}
    wide = {"ui": "uint", "i": "int", "f": "float"}
    prefix = next((prefix for prefix in wide if name.startswith(prefix)), "")
    known = spelled.get(name) or wide.get(prefix, "") + name.removeprefix(prefix).lower()
    return next((code for code, each in _NAMES.items() if each == known), 0)
