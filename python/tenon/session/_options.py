"""The options of sessions and of runs."""

import dataclasses
import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenon._native import Error
from tenon.session._errors import REFUSED_OPTION, error
from tenon.session._values import contents_of


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclasses.dataclass
class Overrides:
    """What a session's options change in the model."""

    sizes_by_name: dict[str, int] = dataclasses.field(default_factory=dict)
    sizes_by_denotation: dict[str, int] = dataclasses.field(default_factory=dict)
    initializers: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    external_initializers: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    files: dict[str, memoryview] = dataclasses.field(default_factory=dict)

    def copy(self) -> "Overrides":
        return Overrides(*map(dict, vars(self).values()))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Overrides) and all(
            ours.keys() == theirs.keys()
            and all(
                x is theirs[name] or np.array_equal(x, theirs[name]) for name, x in ours.items()
            )
            for ours, theirs in zip(vars(self).values(), vars(other).values(), strict=True)
        )


@dataclasses.dataclass(slots=True, eq=False)
class SessionOptions:
    """ONNX Runtime's. Those that only steer its own optimizer, memory or log have no effect."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: Any = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: Any = ExecutionMode.ORT_SEQUENTIAL
    execution_order: Any = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = dataclasses.field(default_factory=dict, init=False, repr=False)
    _overrides: Overrides = dataclasses.field(default_factory=Overrides, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        self._overrides.sizes_by_name[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> None:
        self._overrides.sizes_by_denotation[denotation.lower()] = size

    def add_initializer(self, name: str, value: Any, /) -> None:
        self._overrides.initializers[name] = contents_of(value)

    def add_external_initializers(self, names: Sequence[str], values: Sequence[Any], /) -> None:
        arrays = map(contents_of, values)
        self._overrides.external_initializers.update(zip(names, arrays, strict=True))

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int], /
    ) -> None:
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            self._overrides.files[name] = memoryview(buffer).cast("B")[:length]

    def register_custom_ops_library(self, path: str, /) -> None:
        """Loads nothing. A model that uses one of its ops is refused with that op's name."""

    def has_providers(self) -> bool:
        return False


@dataclasses.dataclass(slots=True, eq=False)
class RunOptions:
    """Setting `terminate`, from any thread, ends the runs that were given these options."""

    terminate: bool = False
    only_execute_path_to_fetches: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    _entries: dict[str, str] = dataclasses.field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        self._entries[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object, /) -> None:
        raise error(REFUSED_OPTION, "Tenon reads no LoRA adapter: feed its parameters as inputs")


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise Error(f"the options have no entry {key!r}")
    return entries[key]


def config_entry(options: Any, key: str) -> str:
    """Of Tenon's options or ONNX Runtime's, and "" if there is none."""
    try:
        return str(options.get_session_config_entry(key))
    except RuntimeError:
        return ""


# The entries that change results or ask for a file. Any other only tunes ONNX Runtime, or allows
# it an approximation.
_REFUSED_ENTRIES = {
    "session.set_denormal_as_zero": "Tenon computes with subnormal numbers",
    "session.collect_node_memory_stats_to_file": "`tenon inspect` reports a module's memory",
    "ep.context_enable": "`tenon compile` writes a compiled model",
}


def require_honoured(options: Any) -> None:
    refused = {
        f"the entry {key}": why
        for key, why in _REFUSED_ENTRIES.items()
        if config_entry(options, key) not in ("", "0")
    }
    if options.optimized_model_filepath:
        refused["optimized_model_filepath"] = "Tenon writes no ONNX, and caches what it compiles"
    if refused:
        reasons = (f"{option} ({why})" for option, why in refused.items())
        raise error(REFUSED_OPTION, f"cannot honour {', or '.join(reasons)}")
