"""Tenon compiles tensor programs to native code for CPUs, and runs them.

module = tenon.compile(jax.jit(f).lower(x))
y = module.main(x)
"""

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

__all__ = [
    "Error",
    "Function",
    "Module",
    "__version__",
    "compile",
    "emit",
    "load",
    "load_plugin",
    "pack",
    "register_function",
    "registered_functions",
    "unregister_function",
]
