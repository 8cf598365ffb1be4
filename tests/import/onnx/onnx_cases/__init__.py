"""Random cases of each ONNX op. A module has the generators of some families of ops."""

from . import attention, control_flow, elementwise, indexing, layers, quantization, sampling, shapes
from .case import GENERATORS, SCHEMAS, Case

__all__ = [
    "GENERATORS",
    "SCHEMAS",
    "Case",
    "attention",
    "control_flow",
    "elementwise",
    "indexing",
    "layers",
    "quantization",
    "sampling",
    "shapes",
]
