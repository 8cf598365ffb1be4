"""ONNX Runtime's Python interface, on Tenon. It needs neither onnxruntime nor onnx.

tenon.patch_onnxruntime()  # from here on, onnxruntime.InferenceSession is Tenon's
"""

from tenon.session._binding import IOBinding
from tenon.session._description import ModelMetadata, NodeArg
from tenon.session._options import (
    ExecutionMode,
    ExecutionOrder,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
from tenon.session._patch import patch_onnxruntime
from tenon.session._session import InferenceSession
from tenon.session._values import OrtValue

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "patch_onnxruntime",
]
