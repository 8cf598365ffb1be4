"""Puts Tenon's session in the place of ONNX Runtime's."""

import functools
import importlib
import inspect
import sys
from collections.abc import Callable
from typing import Any

from tenon.session._binding import IOBinding
from tenon.session._errors import ORT_EXTENSION, REFUSED_OPTION, error
from tenon.session._foreign_options import record_overrides
from tenon.session._options import RunOptions
from tenon.session._session import InferenceSession
from tenon.session._values import OrtValue, contents_of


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


class _SessionExtras:
    """The methods that give objects of ONNX Runtime's, and so exist only once it is patched."""

    def get_input_memory_infos(self: Any) -> list[Any]:
        return [_cpu_memory() for _ in self._inputs_meta]

    def get_output_memory_infos(self: Any) -> list[Any]:
        return [_cpu_memory() for _ in self._outputs_meta]

    def get_input_epdevices(self: Any) -> list[Any]:
        devices = sys.modules[ORT_EXTENSION].get_ep_devices()
        cpu = next((each for each in devices if each.ep_name == "CPUExecutionProvider"), None)
        return [cpu for _ in self._inputs_meta]


class _BindingExtras:
    def get_outputs_as_ortvaluevector(self: Any) -> Any:
        """The values are copies that own their memory, since they may outlive the vector."""
        ort = sys.modules[ORT_EXTENSION]
        cpu = ort.OrtDevice(ort.OrtDevice.cpu(), ort.OrtDevice.default_memory(), 0)
        vector = ort.OrtValueVector()
        for value in self.get_outputs():
            if isinstance(value, OrtValue):
                raise error(
                    REFUSED_OPTION, "get_outputs_as_ortvaluevector gives only plain tensors"
                )
            array = contents_of(value)
            copy = ort.OrtValue.ortvalue_from_shape_and_type(array.shape, array.dtype, cpu)
            copy.update_inplace(array)
            vector.push_back(copy)
        return vector


def _cpu_memory() -> Any:
    ort = sys.modules[ORT_EXTENSION]
    return ort.OrtMemoryInfo(
        "Cpu", ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, ort.OrtMemType.DEFAULT
    )


def _stand_ins(theirs: type, *ours: type) -> dict[str, Callable[..., Any]]:
    """Our public methods, and a refusal for any other of theirs, which would need their state."""

    def refusal(name: str) -> Callable[..., Any]:
        def refuse(*_: object, **__: object) -> None:
            raise error(REFUSED_OPTION, f"Tenon's {theirs.__name__} has no {name}")

        return refuse

    methods = {name: refusal(name) for name, _ in inspect.getmembers(theirs, inspect.isfunction)}
    for each in ours:
        methods.update(inspect.getmembers(each, inspect.isfunction))
    return {name: method for name, method in methods.items() if not name.startswith("_")}


def _redirect_sessions(theirs: Any) -> None:
    """The class itself is changed, since there is no finding all who hold it."""

    def dispatch(our_method: Callable[..., Any], their_method: Any) -> Callable[..., Any]:
        @functools.wraps(our_method)
        def method(self: object, *arguments: Any, **keywords: Any) -> Any:
            return (our_method if _is_ours(self) else their_method)(self, *arguments, **keywords)

        return method

    for name, ours in _stand_ins(theirs, InferenceSession, _SessionExtras).items():
        setattr(theirs, name, dispatch(ours, getattr(theirs, name, None)))
    theirs._tenon_load = InferenceSession._tenon_load
    theirs.__init__ = InferenceSession.__init__
    theirs.__new__ = lambda cls, *_, **__: object.__new__(
        InferenceSession if cls is theirs else cls
    )
    InferenceSession.__bases__ += (theirs,)
    InferenceSession._replaced = theirs


def _redirect_bindings(theirs: Any) -> None:
    patched = type(
        "PatchedIOBinding", (IOBinding, theirs), _stand_ins(theirs, IOBinding, _BindingExtras)
    )

    def new(cls: type, session: object = None) -> object:
        return object.__new__(patched if session and _is_ours(session) else cls)

    theirs.__new__ = new
    InferenceSession._binding_class = patched
