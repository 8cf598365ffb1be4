"""Runs a compiled model on a feed, with ONNX Runtime's conversions and checks."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from tenon import _onnx_types
from tenon._encodings import Encoded
from tenon._native import Error, call_polling
from tenon.session._description import Description, Port
from tenon.session._errors import FAILED_RUN, INVALID_ARGUMENT, MISSING_INPUT, SessionError, error
from tenon.session._loading import compile_model, read_settings
from tenon.session._values import as_ort_value, contents_of


class Model:
    def __init__(self, source: str | bytes, options: Any) -> None:
        self.description = description = Description(source)
        self.settings = read_settings(options, description, isinstance(source, str))
        main: Any = compile_model(source, description, self.settings).main
        has_strings = any(port.element == _onnx_types.STRING for port in description.defaults)
        if has_strings and not isinstance(main, Encoded):
            main = Encoded(main)
        self._main = main
        self._is_encoded = isinstance(main, Encoded)
        names = main.result_names
        description.complete_outputs(dict(zip(names, main.result_types, strict=True)))
        self.inputs = {port.name: port for port in description.inputs + description.defaults}
        self._positions = {name: position for position, name in enumerate(names)}
        self._all_positions = range(len(names))
        self._types = {port.name: port.node_arg().type for port in description.outputs}

    def run(self, names: Sequence[str] | None, feed: Mapping[str, Any], options: Any) -> list[Any]:
        if options is not None:
            return self._run_until_terminated(names, feed, options)
        wanted = self.positions_of(names) if names else self._all_positions
        for value in feed.values():
            if type(value) is not np.ndarray:
                feed = self._converted(feed)
                break
        # The module checks all of its inputs. Only once it refuses are they looked at here.
        try:
            if self._is_encoded:
                return self._main.compute(feed, wanted)  # type: ignore[no-any-return]
            made = self._main(**feed)
        except SessionError:
            raise
        except Error as cause:
            raise self._explain(cause, feed) from None
        results = list(made) if isinstance(made, tuple) else [made]
        return [results[position] for position in wanted] if names else results

    def _run_until_terminated(
        self, names: Sequence[str] | None, feed: Mapping[str, Any], options: Any
    ) -> list[Any]:
        def poll() -> None:
            if options.terminate:
                raise error(FAILED_RUN, "the run ended because its terminate flag is set")

        poll()
        return call_polling(poll, Model.run, self, names, feed, None)

    def ort_values(self, names: Iterable[str] | None, results: Iterable[Any]) -> list[Any]:
        pairs = zip(names or self._positions, results, strict=False)
        return [as_ort_value(result, self._types.get(name)) for name, result in pairs]

    def positions_of(self, names: Sequence[str]) -> list[int]:
        if isinstance(names, str):
            raise TypeError(f"the output names are {names!r}, expected a list of them")
        try:
            return [self._positions[name] for name in names]
        except KeyError as unknown:
            raise error(
                INVALID_ARGUMENT,
                f"Invalid output name: {unknown.args[0]}. The model has {list(self._positions)}",
            ) from None

    def require_inputs(self, given: Collection[str]) -> None:
        missing = [
            port.name
            for port in self.description.inputs
            if port.name not in given and not port.is_optional
        ]
        if missing:
            raise error(MISSING_INPUT, f"Required inputs {missing} are missing from {list(given)}")

    def _converted(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        converted = {}
        for name, given in feed.items():
            value, port = contents_of(given), self.inputs.get(name)
            if value is None:
                continue
            if port and port.is_tensor and not isinstance(value, np.ndarray):
                value = _from_list(port, value)
            converted[name] = value
        return converted

    def _explain(self, cause: Error, feed: Mapping[str, Any]) -> Error:
        self.require_inputs(feed)
        for name, value in feed.items():
            if name not in self.inputs:
                return error(
                    INVALID_ARGUMENT,
                    f"Invalid input name: {name}. The model has {list(self.inputs)}",
                )
            if misfit := _misfit(self.inputs[name], value):
                return error(INVALID_ARGUMENT, misfit)
        return error(FAILED_RUN, cause)


def _from_list(port: Port, value: object) -> np.ndarray:
    if not isinstance(value, list):
        raise error(
            INVALID_ARGUMENT,
            f"the input {port.name} is a {type(value).__name__}, expected an array or a list",
        )
    try:
        return np.array(value, _onnx_types.dtype_of(port.element))
    except (ValueError, TypeError, OverflowError) as cause:
        raise error(INVALID_ARGUMENT, f"the list for {port.name} is no tensor: {cause}") from None


def _misfit(port: Port, value: Any) -> str | None:
    """Each message starts with the words that programs know it by."""
    if not port.is_tensor:
        return None
    if (found := _onnx_types.code_of(value.dtype)) != port.element:
        return (
            f"Unexpected input data type for {port.name}: tensor({_onnx_types.name_of(found)}), "
            f"expected tensor({_onnx_types.name_of(port.element)})"
        )
    if not port.shape:
        return None
    shapes = f"{port.name} has the shape {list(value.shape)}, expected {port.node_arg().shape}"
    if value.ndim != len(port.shape):
        return f"Invalid rank for input: {shapes}"
    if any(
        each.size not in (None, size) for each, size in zip(port.shape, value.shape, strict=True)
    ):
        return f"Got invalid dimensions for input: {shapes}"
    return None
