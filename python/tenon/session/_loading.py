"""Compiles a model as a session's options say."""

import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from tenon import _api, _native, _onnx_types
from tenon._module import Module
from tenon._sources import PlacedModel
from tenon.session import _protobuf
from tenon.session._description import Description
from tenon.session._errors import INVALID_ARGUMENT, REFUSED_MODEL, error
from tenon.session._foreign_options import overrides_in
from tenon.session._options import Overrides, config_entry, require_honoured
from tenon.session._values import describe

# A smaller tensor goes into the model, where the importer can read it. A larger is not copied.
_FEWEST_IN_A_WEIGHT = 1 << 14
_DATA_FOLDER = "session.model_external_initializers_file_folder_path"


def compile_model(source: str | bytes, description: Description, options: Any) -> Module:
    """The description gets the sizes that the options fix."""
    require_honoured(options)
    folder = config_entry(options, _DATA_FOLDER)
    overrides = overrides_in(options, description, isinstance(source, str) or folder != "")
    dims = description.fix_dimensions(overrides.sizes_by_name, overrides.sizes_by_denotation)

    model: Path | PlacedModel
    if isinstance(source, bytes):
        model = PlacedModel(source, os.path.join(folder, "<program>"))
    else:
        model = Path(source)
    arrays = _replacements(overrides, description)
    weights = {name: x for name, x in arrays.items() if x.size >= _FEWEST_IN_A_WEIGHT}
    if arrays:
        if isinstance(model, Path):
            model = PlacedModel(model.read_bytes(), str(model))
        tensors = {
            name: _protobuf.tensor(
                name,
                _onnx_types.code_of(x.dtype),
                x.shape,
                {"tenon.weight": name} if name in weights else x.tobytes(),
            )
            for name, x in arrays.items()
        }
        model = model._replace(contents=_native.replace_onnx_initializers(model.contents, tensors))
    try:
        return _api.compile(model, weights, max(options.intra_op_num_threads, 0) or None, dims=dims)
    except _native.Error as cause:
        raise error(REFUSED_MODEL, cause) from None


def _replacements(overrides: Overrides, description: Description) -> dict[str, np.ndarray]:
    for name in overrides.external_initializers.keys() - description.initializers.keys():
        raise error(REFUSED_MODEL, f"the model has no initializer {name!r} to replace")
    given = overrides.external_initializers | overrides.initializers
    files = {os.path.normpath(name): data for name, data in overrides.files.items()}
    arrays = {}
    for name, element, shape, external in description.initializers.values():
        file = files.get(os.path.normpath(external.get("location", "")))
        if name not in given and file is None:
            continue
        dtype = _onnx_types.dtype_of(element)
        if dtype.hasobject or _onnx_types.is_packed(element):
            raise error(REFUSED_MODEL, f"cannot replace {name!r}, which is of {dtype}")
        if name in given or file is None:
            array = given[name]
        else:
            try:
                array = np.frombuffer(file, dtype, math.prod(shape), int(external.get("offset", 0)))
            except ValueError as cause:
                raise error(REFUSED_MODEL, f"the file for {name!r} lacks it: {cause}") from None
            array = array.reshape(shape)
        if (array.dtype, list(array.shape)) != (dtype, shape):
            raise error(
                INVALID_ARGUMENT,
                f"the initializer {name!r} is {dtype}{shape}, not {describe(array)}",
            )
        arrays[name] = array
    return arrays
