"""Puts Tenon's session in the place of ONNX Runtime's."""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

from tenon.session._binding import IOBinding
from tenon.session._foreign_options import record_overrides
from tenon.session._options import RunOptions
from tenon.session._session import InferenceSession
from tenon.session._values import OrtValue


def patch_onnxruntime() -> None:
    """From here on, `onnxruntime.InferenceSession` is Tenon's, for the whole process.

    That holds for modules that have already imported or subclassed it too. Sessions that exist stay
    ONNX Runtime's. A second call does nothing.
    """
    onnxruntime: Any = importlib.import_module("onnxruntime")
    if InferenceSession._replaced is None:
        _redirect_sessions(onnxruntime.capi.onnxruntime_inference_collection.InferenceSession)
        _redirect_bindings(onnxruntime.IOBinding)
        record_overrides(onnxruntime.SessionOptions)
        onnxruntime.RunOptions.add_active_adapter = RunOptions.add_active_adapter
        OrtValue._of_result = onnxruntime.OrtValue.ortvalue_from_numpy
    onnxruntime.InferenceSession = InferenceSession


def _is_ours(session: object) -> bool:
    return "_tenon_model" in vars(session)


def _redirect_sessions(theirs: Any) -> None:
    """The class itself is changed, since there is no finding all who hold it."""

    def dispatch(our_method: Callable[..., Any], their_method: Any) -> Callable[..., Any]:
        @functools.wraps(our_method)
        def method(self: object, *arguments: Any, **keywords: Any) -> Any:
            return (our_method if _is_ours(self) else their_method)(self, *arguments, **keywords)

        return method

    for name, ours in vars(InferenceSession).items():
        if inspect.isfunction(ours) and not name.startswith("_"):
            setattr(theirs, name, dispatch(ours, getattr(theirs, name, None)))
    theirs.__init__ = InferenceSession.__init__
    theirs.__new__ = lambda cls, *_, **__: object.__new__(
        InferenceSession if cls is theirs else cls
    )
    InferenceSession.__bases__ += (theirs,)
    InferenceSession._replaced = theirs


def _redirect_bindings(theirs: Any) -> None:
    class PatchedIOBinding(IOBinding, theirs):  # type: ignore[misc]
        pass

    def new(cls: type, session: object = None) -> object:
        return object.__new__(PatchedIOBinding if session and _is_ours(session) else cls)

    theirs.__new__ = new
    InferenceSession._binding_class = PatchedIOBinding
