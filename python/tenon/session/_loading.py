"""Compiles a model as a session's options say."""

import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tenon import _api, _native, _onnx_types
from tenon._module import Module
from tenon._sources import PlacedModel
from tenon.session import _protobuf
from tenon.session._description import Description, Initializer
from tenon.session._errors import INVALID_ARGUMENT, REFUSED_MODEL, error
from tenon.session._foreign_options import overrides_in
from tenon.session._options import Overrides, config_entry, require_honoured
from tenon.session._values import describe

# A smaller tensor goes into the model, where the importer can read it. A larger is not copied.
_FEWEST_IN_A_WEIGHT = 1 << 14
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"


class Settings(NamedTuple):
    """All that a session's options decided, when they were read."""

    threads: int | None
    is_profiled: bool
    data_folder: str
    overrides: Overrides


def read_settings(options: Any, description: Description, has_path: bool) -> Settings:
    require_honoured(options)
    folder = config_entry(options, _DATA_FOLDER)
    overrides = overrides_in(options, description, has_path or folder != "").copy()
    threads = max(options.intra_op_num_threads, 0) or None
    return Settings(threads, options.enable_profiling, folder, overrides)


def compile_model(source: str | bytes, description: Description, settings: Settings) -> Module:
    """The description gets the sizes that the settings fix."""
    overrides = settings.overrides
    dims = description.fix_dimensions(overrides.sizes_by_name, overrides.sizes_by_denotation)

    model: Path | PlacedModel
    if isinstance(source, bytes):
        model = PlacedModel(source, os.path.join(settings.data_folder, "<program>"))
    else:
        model = Path(source)
    outer = _replacements(overrides, description)
    inner = {
        each.name: _checked(overrides.initializers[each.name], each)
        for each in description.inner_initializers
        if each.name in overrides.initializers
    }
    weights = {name: x for name, x in (inner | outer).items() if x.size >= _FEWEST_IN_A_WEIGHT}

    def proto(name: str, x: np.ndarray) -> bytes:
        data = {"tenon.weight": name} if weights.get(name) is x else x.tobytes()
        return _protobuf.tensor(name, _onnx_types.code_of(x.dtype), x.shape, data)

    if outer or inner:
        if isinstance(model, Path):
            model = PlacedModel(model.read_bytes(), str(model))
        tensors = ({name: proto(name, x) for name, x in each.items()} for each in (outer, inner))
        model = model._replace(contents=_native.replace_onnx_initializers(model.contents, *tensors))
    try:
        return _api.compile(model, weights, settings.threads, dims=dims)
    except _native.Error as cause:
        raise error(REFUSED_MODEL, cause) from None


def _replacements(overrides: Overrides, description: Description) -> dict[str, np.ndarray]:
    for name in overrides.external_initializers.keys() - description.initializers.keys():
        raise error(REFUSED_MODEL, f"the model has no initializer {name!r} to replace")
    given = overrides.external_initializers | overrides.initializers
    files = {os.path.normpath(name): data for name, data in overrides.files.items()}
    arrays = {}
    for name, declared in description.initializers.items():
        file = files.get(os.path.normpath(declared.external.get("location", "")))
        if name in given:
            arrays[name] = _checked(given[name], declared)
        elif file is not None:
            arrays[name] = _read_from(file, declared)
    return arrays


def _plain_dtype(declared: Initializer) -> np.dtype:
    dtype = _onnx_types.dtype_of(declared.element)
    if dtype.hasobject or _onnx_types.is_packed(declared.element):
        raise error(REFUSED_MODEL, f"cannot replace {declared.name!r}, which is of {dtype}")
    return dtype


def _read_from(file: memoryview, declared: Initializer) -> np.ndarray:
    dtype, (name, _, shape, external) = _plain_dtype(declared), declared
    try:
        array = np.frombuffer(file, dtype, math.prod(shape), int(external.get("offset", 0)))
        return array.reshape(shape)
    except ValueError as cause:
        raise error(REFUSED_MODEL, f"the file for {name!r} lacks it: {cause}") from None


def _checked(array: np.ndarray, declared: Initializer) -> np.ndarray:
    dtype, (name, _, shape, _) = _plain_dtype(declared), declared
    if (array.dtype, list(array.shape)) != (dtype, shape):
        raise error(
            INVALID_ARGUMENT, f"the initializer {name!r} is {dtype}{shape}, not {describe(array)}"
        )
    return array
