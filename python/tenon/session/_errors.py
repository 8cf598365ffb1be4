"""Errors that are a `tenon.Error`, and also what ONNX Runtime would have raised."""

import functools
import sys
from typing import Any

from tenon._native import Error

ORT_EXTENSION = "onnxruntime.capi.onnxruntime_pybind11_state"

# Each names classes of ONNX Runtime's, or of Python's. Which one a model's own fault gets depends
# on the kernel that finds it, so such an error is all of them.
Kind = tuple[str | type[Exception], ...]
NO_SUCH_FILE: Kind = ("NoSuchFile",)
NOT_A_MODEL: Kind = ("InvalidProtobuf", "InvalidArgument")
REFUSED_MODEL: Kind = ("Fail", "InvalidGraph", "InvalidArgument", "NotImplemented")
REFUSED_OPTION: Kind = ("Fail", "NotImplemented", ValueError)
INVALID_ARGUMENT: Kind = ("InvalidArgument",)
MISSING_INPUT: Kind = (ValueError,)
FAILED_RUN: Kind = ("Fail", "InvalidArgument", "RuntimeException")

_STATUSES = {
    "Fail": "1 : FAIL",
    "InvalidArgument": "2 : INVALID_ARGUMENT",
    "NoSuchFile": "3 : NO_SUCHFILE",
    "InvalidProtobuf": "7 : INVALID_PROTOBUF",
}


class SessionError(Error):
    kind: Kind = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self.kind, *self.args)


def error(kind: Kind, message: object) -> SessionError:
    """Programs look for ONNX Runtime's status in a message, so that comes first."""
    status = _STATUSES.get(str(kind[0]))
    return _restore(kind, f"[Tenon] : {status} : {message}" if status else str(message))


def _restore(kind: Any, message: str) -> SessionError:
    return _class_of(kind, sys.modules.get(ORT_EXTENSION))(message)


@functools.cache
def _class_of(kind: Kind, extension: object) -> type[SessionError]:
    # No `except` can name a class of a module that has not been imported.
    bases = (getattr(extension, base, None) if isinstance(base, str) else base for base in kind)
    name = kind[0] if isinstance(kind[0], str) else kind[0].__name__
    members = {"kind": kind, "__module__": "tenon.session"}
    return type(name, (SessionError, *filter(None, bases)), members)
