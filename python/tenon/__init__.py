"""Tenon compiles tensor programs to native code for CPUs, and runs them.

module = tenon.compile(jax.jit(f).lower(x))
y = module.main(x)
"""

import importlib
from types import ModuleType

from tenon._api import compile, emit, load, pack
from tenon._module import Module
from tenon._native import Error, Function
from tenon._native import version as __version__
from tenon._registry import (
    load_plugin,
    register_function,
    registered_functions,
    unregister_function,
)
from tenon.session import (
    ExecutionMode,
    GraphOptimizationLevel,
    InferenceSession,
    IOBinding,
    OrtValue,
    RunOptions,
    SessionOptions,
    patch_onnxruntime,
)

__all__ = [
    "Error",
    "ExecutionMode",
    "Function",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "Module",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "compile",
    "emit",
    "load",
    "load_plugin",
    "pack",
    "patch_onnxruntime",
    "register_function",
    "registered_functions",
    "unregister_function",
]


def __getattr__(name: str) -> ModuleType:
    """Imports a back end when it is first named, since each needs a package that Tenon does not."""
    if name in ("onnx_backend", "torch_backend"):
        return importlib.import_module(f"tenon.{name}")
    raise AttributeError(f"module 'tenon' has no attribute {name!r}")
