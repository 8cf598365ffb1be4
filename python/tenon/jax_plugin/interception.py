"""Changes a function of JAX's for all its callers, even those that have imported it by name."""

import types
from collections.abc import Callable
from typing import Any


def intercept(function: Any, replacement: Callable[..., Any]) -> None:
    """From now on, `function(...)` means `replacement(original, ...)`."""
    original = types.FunctionType(
        function.__code__, function.__globals__, function.__name__, function.__defaults__
    )
    original.__kwdefaults__ = function.__kwdefaults__
    function.__code__ = _forward.__code__
    function.__defaults__ = None
    function.__kwdefaults__ = {"_replacement": replacement, "_original": original}


def _forward(*arguments: Any, _replacement: Any, _original: Any, **options: Any) -> Any:
    """It will run with another module's globals, so it gets all that it needs as defaults."""
    return _replacement(_original, *arguments, **options)
