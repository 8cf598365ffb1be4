"""`IOBinding`: inputs and outputs that stay in the caller's buffers from run to run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon.session._errors import FAILED_RUN, INVALID_ARGUMENT, error
from tenon.session._values import array_at, contents_of, describe, require_cpu


class IOBinding:
    """Each run reads the inputs where they lie, and copies results into the bound buffers."""

    def __init__(self, session: Any) -> None:
        self._model = session._tenon_model
        self._inputs: dict[str, Any] = {}
        self._buffers: dict[str, np.ndarray | None] = {}
        self._results: dict[str, Any] = {}

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        if name not in self._model.inputs:
            raise error(INVALID_ARGUMENT, f"the model has no input {name!r} to bind")
        self._inputs[name] = contents_of(arr_on_cpu)

    def bind_ortvalue_input(self, name: str, ortvalue: Any) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: Any,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, array_at(buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: Any = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without a buffer, each run makes a new value."""
        require_cpu(device_type)
        if buffer_ptr is None:
            return self.bind_ortvalue_output(name, None)
        if element_type is None or shape is None:
            raise ValueError(f"the buffer for {name!r} needs an element_type and a shape")
        return self.bind_ortvalue_output(name, array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: Any) -> None:
        self._buffers[name] = self._results[name] = contents_of(ortvalue)

    def get_outputs(self) -> list[Any]:
        return self._model.ort_values(self._results, self._results.values())  # type: ignore[no-any-return]

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [x if x is None else x.copy() for x in self._results.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._buffers.clear()
        self._results.clear()

    def synchronize_inputs(self) -> None:
        """There is no device to wait for."""

    def synchronize_outputs(self) -> None:
        """There is no device to wait for."""

    def _run(self, model: Any, options: Any) -> None:
        if model is not self._model:
            raise ValueError("the IOBinding belongs to another session")
        if not self._buffers:
            raise error(INVALID_ARGUMENT, "no output is bound")
        results = model.run(list(self._buffers), self._inputs, options)
        for (name, buffer), result in zip(self._buffers.items(), results, strict=True):
            if buffer is None:
                self._results[name] = result
            elif not isinstance(result, np.ndarray):
                raise error(FAILED_RUN, f"the output {name} is no tensor, and fits no buffer")
            elif (buffer.dtype, buffer.shape) != (result.dtype, result.shape):
                raise error(
                    FAILED_RUN, f"the output {name} is {describe(result)}, not {describe(buffer)}"
                )
            else:
                buffer[...] = result
