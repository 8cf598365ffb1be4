"""Random cases of each ONNX op. A module has the generators of some families of ops."""

from . import (
    attention,
    control_flow,
    elementwise,
    indexing,
    layers,
    microsoft_fused,
    microsoft_quantized,
    patches,
    quantization,
    sampling,
    shapes,
)
from .case import GENERATORS, OLDEST_OPSET, RUNTIME_VERSIONS, SCHEMAS, Case

__all__ = [
    "GENERATORS",
    "OLDEST_OPSET",
    "RUNTIME_VERSIONS",
    "SCHEMAS",
    "Case",
    "attention",
    "control_flow",
    "elementwise",
    "indexing",
    "layers",
    "microsoft_fused",
    "microsoft_quantized",
    "patches",
    "quantization",
    "sampling",
    "shapes",
]
