"""`OrtValue`: a NumPy array, behind ONNX Runtime's interface."""

import ctypes
import math
import re
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, Self

import numpy as np

from tenon import _onnx_types
from tenon.session._errors import INVALID_ARGUMENT, error


class OrtValue:
    """A tensor in the CPU's memory, or any other value that a model gives."""

    # Makes the values that sessions give. Once patched, that is ONNX Runtime's own class.
    _of_result: ClassVar[Callable[[np.ndarray], Any] | None] = None

    def __init__(self, value: Any, declared_type: str | None = None) -> None:
        self._value, self._declared_type = value, declared_type

    @classmethod
    def ortvalue_from_numpy(
        cls,
        numpy_obj: np.ndarray,
        /,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        """Shares the array's memory, if that is contiguous."""
        require_cpu(device_type)
        return cls(np.asarray(numpy_obj, order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(
        cls, data: np.ndarray, /, onnx_element_type: int
    ) -> Self:
        return cls(np.asarray(data, order="C").view(_onnx_types.dtype_of(onnx_element_type)))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: Any,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> Self:
        require_cpu(device_type)
        return cls(np.zeros(shape, _onnx_types.dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        return cls.ortvalue_from_numpy(np.from_dlpack(data))

    def numpy(self) -> np.ndarray:
        if not isinstance(self._value, np.ndarray):
            raise error(INVALID_ARGUMENT, "the OrtValue holds no tensor")
        return self._value

    def data_ptr(self) -> int:
        return int(self.numpy().ctypes.data)

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self.numpy().shape)

    def element_type(self) -> int:
        return _onnx_types.code_of(self.numpy().dtype)

    def data_type(self) -> str:
        if self._declared_type and not self.is_tensor():
            return re.sub(r"^optional\((.*)\)$", r"\1", self._declared_type)
        return f"tensor({_onnx_types.name_of(self.element_type())})"

    def tensor_size_in_bytes(self) -> int:
        return self.numpy().nbytes

    def has_value(self) -> bool:
        return self._value is not None

    def is_tensor(self) -> bool:
        return isinstance(self._value, np.ndarray)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._value, list) and all(isinstance(x, np.ndarray) for x in self._value)

    def update_inplace(self, data: Any) -> None:
        target, source = self.numpy(), contents_of(data)
        if (source.dtype, source.size) != (target.dtype, target.size):
            raise error(
                INVALID_ARGUMENT, f"the OrtValue is {describe(target)}, and not {describe(source)}"
            )
        target[...] = source.reshape(target.shape)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **keywords: Any) -> Any:
        return self.numpy().__dlpack__(**keywords)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.numpy().__dlpack_device__()


def require_cpu(device_type: str) -> None:
    if device_type.lower() != "cpu":
        raise error(INVALID_ARGUMENT, f"the device is {device_type!r}, and Tenon has only 'cpu'")


def describe(array: np.ndarray) -> str:
    return f"{array.dtype}{list(array.shape)}"


def array_at(address: int, element_type: Any, shape: Sequence[int], owner: object = None) -> Any:
    """An array over memory of the caller's, which keeps `owner` alive."""
    dtype = _onnx_types.dtype_of(element_type)
    if dtype.hasobject or min(shape, default=0) < 0:
        raise error(INVALID_ARGUMENT, f"no buffer can hold {dtype}{list(shape)}")
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return np.empty(shape, dtype)
    if address == 0:
        raise error(INVALID_ARGUMENT, f"the buffer for {dtype}{list(shape)} is a null pointer")
    memory: Any = (ctypes.c_char * size).from_address(address)
    memory.owner = owner
    return np.ndarray(shape, dtype, memory)


def contents_of(value: Any) -> Any:
    """What an OrtValue holds, be it Tenon's or ONNX Runtime's. Any other value is itself."""
    if isinstance(value, OrtValue):
        return value._value
    if not hasattr(value, "is_tensor_sequence"):
        return value
    if not value.has_value():
        return None
    require_cpu(value.device_name())
    if not value.is_tensor():
        raise error(INVALID_ARGUMENT, f"cannot read an OrtValue of the type {value.data_type()}")
    if value.element_type() == _onnx_types.STRING:
        return value.numpy()
    if _onnx_types.is_packed(value.element_type()):
        raise error(INVALID_ARGUMENT, f"cannot read the packed {value.data_type()} of an OrtValue")
    return array_at(value.data_ptr(), value.element_type(), value.shape(), value)


def as_ort_value(result: Any, declared_type: str | None = None) -> Any:
    make = OrtValue._of_result
    is_plain = isinstance(result, np.ndarray) and result.dtype.kind in "biuf"
    if make and is_plain and result.dtype.isbuiltin == 1:
        return make(result)
    return OrtValue(result, declared_type)
