import enum
from collections.abc import Callable, Sequence
from typing import Any, BinaryIO, TypeAlias

# The name of the file, its contents, and the name of its function ("" keeps the program's own).
_Program: TypeAlias = tuple[bytes, bytes, str]

version: str
# tenon/kernel.h. Only the package tenon.kernel uses it, and that states the types.
kernel: Any

class Error(RuntimeError): ...

class NeedsValuesError(Error):
    inputs: list[str]

class Artifact(enum.Enum):
    module = 0
    graph = 1
    loops = 2
    llvm = 3
    asm = 4

class Quantization(enum.Enum):
    none = 0
    int8 = 1
    int4 = 2

class Loader(enum.Enum):
    embedded = 0
    system = 1

class Weights:
    def add_file(self, path: bytes, /) -> None: ...
    def add_array(self, name: str, value: object) -> None: ...
    def add_model_file(self, path: bytes, /) -> bytes: ...
    def add_model(self, model: bytes, name: bytes, /) -> bytes: ...
    def files(self) -> set[bytes]: ...
    def __len__(self) -> int: ...

class Function:
    @property
    def name(self) -> str: ...
    @property
    def input_names(self) -> list[str]: ...
    @property
    def result_names(self) -> list[str]: ...
    def formats(self) -> tuple[list[str], list[str]]: ...
    def __call__(self, *inputs: object, **named: object) -> Any: ...

class LoadedModule:
    def functions(self) -> list[Function]: ...
    def is_runnable(self) -> bool: ...
    def imports(self) -> list[str]: ...
    def warning(self) -> str: ...
    def pack(
        self,
        weights: Weights,
        path: bytes,
        with_module: bool,
        progress: Callable[[int, int], object] | None,
    ) -> None: ...
    def write_to(self, file: BinaryIO, /) -> None: ...

def compile(
    programs: Sequence[_Program],
    weights: Weights,
    artifact: Artifact,
    targets: Sequence[str],
    strict: bool,
    max_isa: str,
    quantization: Quantization,
    memory_limit: int = 0,
    runs_here: bool = False,
    call_targets: Sequence[object] = (),
) -> bytes: ...
def load(
    source: bytes,
    is_path: bool,
    weights: Weights,
    threads: int = 0,
    variant: str | None = None,
    guard: bool = False,
    inspect_only: bool = False,
    loader: Loader = ...,
    max_isa: str = "",
    cpus: str | None = None,
    memory_limit: int = 0,
    seed: int | None = None,
) -> LoadedModule: ...
def is_module(start: bytes, /) -> bool: ...
def is_onnx(start: bytes, /) -> bool: ...
def interpret(
    programs: Sequence[_Program], weights: Weights, call_targets: Sequence[object], seed: int | None
) -> list[Function]: ...
def register_function(
    name: str, function: Callable[..., Any], fill: Callable[..., None], /
) -> None: ...
def unregister_function(name: str, /) -> bool: ...
def registered_functions() -> dict[str, int]: ...
def load_plugin(path: bytes, /) -> None: ...
def pjrt_api() -> object: ...
