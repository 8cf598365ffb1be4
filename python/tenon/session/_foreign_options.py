"""Reads the overrides in ONNX Runtime's own SessionOptions, which has no getters for them."""

import contextlib
import functools
import sys
import weakref
from typing import Any

import numpy as np

from tenon import _onnx_types
from tenon.session import _protobuf
from tenon.session._description import Description, Dimension
from tenon.session._errors import ORT_EXTENSION, REFUSED_OPTION, error
from tenon.session._options import Overrides, SessionOptions
from tenon.session._values import contents_of

_ADDERS = [
    "add_free_dimension_override_by_name",
    "add_free_dimension_override_by_denotation",
    "add_initializer",
    "add_external_initializers",
    "add_external_initializers_from_files_in_memory",
]

_twins: weakref.WeakKeyDictionary[object, SessionOptions] = weakref.WeakKeyDictionary()


def record_overrides(options_class: Any) -> None:
    """From now on, each new object of ONNX Runtime's has a twin, which is told what it is."""

    def repeat_after(name: str, repeat: Any) -> None:
        original = getattr(options_class, name)

        @functools.wraps(original)
        def method(self: object, *arguments: Any, **keywords: Any) -> None:
            original(self, *arguments, **keywords)
            repeat(self, *arguments, *keywords.values())

        setattr(options_class, name, method)

    def tell_twin(name: str, options: object, *arguments: Any) -> None:
        if options in _twins:
            getattr(_twins[options], name)(*arguments)

    repeat_after("__init__", lambda options: _twins.setdefault(options, SessionOptions()))
    for name in _ADDERS:
        if hasattr(options_class, name):
            repeat_after(name, functools.partial(tell_twin, name))


def overrides_in(options: Any, description: Description, finds_files: bool) -> Overrides:
    """`finds_files` says that the model's external data needs no help from the options."""
    own = _twins.get(options) if not isinstance(options, SessionOptions) else options
    if own is not None:
        return own._overrides
    if finds_files:
        # It takes external initializers only in the place of tensors that are declared so.
        with contextlib.suppress(Exception):
            return _probe(options, description, has_externals=False)
    try:
        return _probe(options, description, has_externals=True)
    except Exception as cause:
        raise error(
            REFUSED_OPTION,
            f"cannot find the model's initializers in onnxruntime's SessionOptions: {cause}\n"
            "note: make the options after tenon.patch_onnxruntime(), or use tenon.SessionOptions",
        ) from None


def _probe(options: Any, description: Description, has_externals: bool) -> Overrides:
    """Has ONNX Runtime apply the options to a model with no nodes, and sees what they change.

    It has an input for each open name or denotation, and an empty initializer for each real one.
    """
    by_name = {Dimension(None, each.name) for each in description.open_dimensions}
    by_denotation = {Dimension(None, "", each.denotation) for each in description.open_dimensions}
    labels = (by_name | by_denotation) - {Dimension(None)}
    dimensions = {f"<dimension {k}>": each for k, each in enumerate(labels)}
    inner = {each.name: each._replace(external={}) for each in description.inner_initializers}
    initializers = inner | description.initializers
    stand_ins = [
        _protobuf.tensor(*each)
        if has_externals and each.external
        else _protobuf.tensor(each.name, _onnx_types.FLOAT, [0], b"")
        for each in initializers.values()
    ]
    names, found = list(initializers), Overrides()
    if not names and not dimensions:
        return found
    inputs = (_protobuf.empty_input(*each) for each in dimensions.items())
    session = _open(options, _protobuf.model(inputs, stand_ins, [*names, *dimensions]))

    feed = {}
    for port in session.inputs_meta:
        size, (_, name, denotation) = port.shape[1], dimensions[port.name]
        feed[port.name] = np.empty((0, max(size, 0) if isinstance(size, int) else 0), np.float32)
        if isinstance(size, int):
            (found.sizes_by_name if name else found.sizes_by_denotation)[
                name or denotation.lower()
            ] = size
    if names:
        extension = sys.modules[ORT_EXTENSION]
        cpu = extension.OrtDevice(
            extension.OrtDevice.cpu(), extension.OrtDevice.default_memory(), 0
        )
        values = {name: extension.OrtValue.ortvalue_from_numpy(x, cpu) for name, x in feed.items()}
        results = session.run_with_ort_values(values, names, None)
        arrays = (contents_of(results[k]).copy() for k in range(len(names)))
        found.initializers = {name: x for name, x in zip(names, arrays, strict=True) if x.size > 0}
    return found


def _open(options: Any, model: bytes) -> Any:
    quiet = {"enable_profiling": False, "log_severity_level": 4}
    saved = {name: getattr(options, name) for name in quiet}
    try:
        for name, value in quiet.items():
            setattr(options, name, value)
        session = sys.modules[ORT_EXTENSION].InferenceSession(options, model, False, False)
    finally:
        for name, value in saved.items():
            setattr(options, name, value)
    session.initialize_session(["CPUExecutionProvider"], [{}], set())
    return session
