"""What a model says of itself: its inputs, its outputs, its initializers and its metadata."""

import dataclasses
import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from tenon import _native, _onnx_types
from tenon._sources import encode_path
from tenon.session._errors import NO_SUCH_FILE, NOT_A_MODEL, error

# Before it, every initializer had to be listed among the inputs, and could not be overridden.
_FIRST_IR_WITH_DEFAULTS = 4


@dataclasses.dataclass(frozen=True)
class NodeArg:
    """An input or an output. A size is a number, a name, or None."""

    name: str
    type: str
    _shape: tuple[int | str | None, ...]

    @property
    def shape(self) -> list[int | str | None]:
        return list(self._shape)

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


@dataclasses.dataclass
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


class Dimension(NamedTuple):
    size: int | None
    name: str = ""
    denotation: str = ""


class Initializer(NamedTuple):
    name: str
    element: int
    shape: list[int]
    external: dict[str, str]


@dataclasses.dataclass
class Port:
    name: str
    containers: list[tuple[str, int]]  # around its tensors: each kind, with a map's type of keys
    element: int
    shape: list[Dimension] | None

    @property
    def kinds(self) -> list[str]:
        return [kind for kind, _ in self.containers]

    @property
    def is_optional(self) -> bool:
        return self.kinds[:1] == ["optional"]

    @property
    def is_tensor(self) -> bool:
        return self.kinds in ([], ["optional"])

    def node_arg(self) -> NodeArg:
        spelled = f"tensor({_onnx_types.name_of(self.element)})"
        for kind, key in reversed(self.containers):
            start = {"sequence": "seq(", "map": f"map({_onnx_types.name_of(key)},"}.get(
                kind, f"{kind}("
            )
            spelled = f"{start}{spelled})"
        shape = self.shape or [] if self.is_tensor else []
        return NodeArg(
            self.name,
            spelled,
            tuple(name or None if size is None else size for size, name, _ in shape),
        )


class Description:
    def __init__(self, source: str | bytes) -> None:
        """Of the model at a path, or in bytes. It reads none of the weights."""
        is_path = isinstance(source, str)
        if is_path and not os.path.exists(source):
            raise error(NO_SUCH_FILE, f"the model {source!r} does not exist")
        try:
            encoded = encode_path(source) if isinstance(source, str) else source
            found = _native.describe_onnx_model(encoded, is_path)
        except _native.Error as cause:
            raise error(NOT_A_MODEL, cause) from None
        inputs, self.outputs = (
            [
                Port(name, containers, element, shape and [Dimension(*each) for each in shape])
                for name, containers, element, shape in found[role]
            ]
            for role in ("inputs", "outputs")
        )
        if not self.outputs:
            raise error(NOT_A_MODEL, "found no ONNX graph that has outputs")
        self.initializers = {fields[0]: Initializer(*fields) for fields in found["initializers"]}
        self.inner_initializers = [Initializer(*fields) for fields in found["inner_initializers"]]
        self.inputs = [port for port in inputs if port.name not in self.initializers]
        has_defaults = found["ir_version"] >= _FIRST_IR_WITH_DEFAULTS
        self.defaults = [port for port in inputs if has_defaults and port.name in self.initializers]
        self._has_branches = found["has_branches"]
        self.metadata = ModelMetadata(*found["metadata"])
        self.open_dimensions = {
            each for port in self.inputs for each in port.shape or [] if each.size is None
        }

    def fix_dimensions(
        self, by_name: Mapping[str, int], by_denotation: Mapping[str, int]
    ) -> dict[str, int]:
        """Applies free dimension overrides. Returns them as the `dims` of `tenon.compile`."""
        dims = {}
        for port in self.inputs:
            if port.containers or not port.shape:
                continue
            for axis, (size, name, denotation) in enumerate(port.shape):
                fixed = by_name.get(name, by_denotation.get(denotation.lower(), -1))
                if size is None and fixed >= 0:
                    port.shape[axis] = Dimension(fixed)
                    fixes_namesakes = name in by_name and name not in ("", "?", "None", "-1")
                    dims[name if fixes_namesakes else f"{port.name}.shape[{axis}]"] = fixed
        for port in self.outputs:
            for axis, each in enumerate(port.shape or []):
                if each.name in dims and port.shape:
                    port.shape[axis] = Dimension(dims[each.name])
        return dims

    def complete_outputs(self, computed_types: Mapping[str, str]) -> None:
        """Adds what the compiler has inferred, given types such as "f32[batch, 2 * n]"."""
        names = {each.name for each in self.open_dimensions}
        for port in self.outputs:
            element, _, sizes = computed_types[port.name].removesuffix("]").partition("[")
            port.element = port.element or _onnx_types.code_of_mlir(element)
            if port.containers or self._has_branches:  # the type may be that of one branch
                continue
            while (flatter := re.sub(r"\([^()]*\)", "!", sizes)) != sizes:
                sizes = flatter
            computed = [
                Dimension(int(size) if size.isdecimal() else None, size if size in names else "")
                for size in sizes.split(", ")
                if size
            ]
            if port.shape is None:
                port.shape = computed
            elif len(port.shape) == len(computed):
                port.shape = list(map(_more_exact, port.shape, computed))


def _more_exact(declared: Dimension, computed: Dimension) -> Dimension:
    is_known = declared.size is not None or (declared.name and computed.size is None)
    return declared if is_known else computed
