"""`compile`, `load`, `pack` and `emit`."""

import numbers
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, TypeAlias, get_args, overload

from tenon import _native
from tenon._compiled import Compiled, LoadSettings
from tenon._examples import Dims, Examples, read_dims, read_feeds, with_shapes
from tenon._files import output_path
from tenon._interpreted import Interpreted
from tenon._module import Executable, Module
from tenon._native import Artifact, Error
from tenon._registry import Kernels, call_targets, names_of
from tenon._sources import (
    Params,
    Path,
    Source,
    encode_path,
    input_files,
    read_programs,
    read_weights,
)

Backend: TypeAlias = Literal["native", "portable", "reference"]
Loader: TypeAlias = Literal["embedded", "system"]
Precision: TypeAlias = Literal["f32", "bf16"]
Cpus: TypeAlias = str | Iterable[int] | None
Targets: TypeAlias = str | Sequence[str] | None

_MOST_THREADS = 2**31 - 1  # what the C API can be asked for; it has a limit of its own


def compile(
    source: Source,
    params: Params = None,
    threads: int | None = None,
    targets: Targets = None,
    quantize: str | None = None,
    backend: Backend = "native",
    guard: bool = False,
    strict: bool = False,
    loader: Loader = "embedded",
    max_isa: str | None = None,
    cpus: Cpus = None,
    memory_limit: int | None = None,
    imports: Iterable[str] = (),
    kernels: Kernels = None,
    seed: int | None = None,
    debug_info: bool = False,
    large_winograd: bool = False,
    dims: Dims = None,
    examples: Examples = None,
    precision: Precision = "f32",
) -> Module:
    """Compiles a program, and loads it.

    Args:
        source: StableHLO, ONNX or a .pt2 archive, as a path, text or bytes; a JAX `Lowered` or
            `Exported`, an ONNX `ModelProto` or a PyTorch `ExportedProgram`. A dict of those, by
            function name, gives one module whose functions share their weights.
        params: Safetensors files, their index or their folder, or a dict of arrays. The arguments
            that they name become weights, and are no longer passed to calls.
        threads: How many threads work on a call. By default, one for each available big core.
        targets: What to generate code for. By default, this machine.
        quantize: "int8" or "int4" stores the matrices among the weights in that many bits.
        backend: "native" code, "portable" bytecode, or the slow and plain "reference" evaluator.
        guard: Puts each buffer against an unmapped page, so that a stray access faults.
        strict: Allows no rewrite that changes more than the order of a sum.
        loader: What places native code: Tenon itself, or "system" so that gdb and perf see it.
        max_isa: Treats this machine as no more than, say, "x86-64-v3". By default, TENON_MAX_ISA.
        cpus: Where calls run, as in "4-7" or [0, 2]. By default, there is a thread for each.
        memory_limit: The most bytes that a call may take, weights included.
        imports: Host functions that custom calls may name, though they are not registered yet.
        kernels: Built kernels, by the names that custom calls use. They become part of the module.
        seed: Makes what `rng` draws repeatable. It is not saved with the module.
        debug_info: Keeps the whole paths of sources in the module, so that gdb and perf find them.
        large_winograd: Allows faster 3x3 convolutions, in which an outlier or a NaN spreads.
        dims: Fixes symbolic sizes by name, as in {"batch": 1}.
        examples: Calls of an ONNX model to specialize for now, each a dict of inputs. With several
            programs, a dict of such lists by function. Other calls get their code when they come.
        precision: With "bf16", f32 products may round their operands to bf16, where that is faster.
    """
    _require_one_of("backend", backend, get_args(Backend))
    quantization = _quantization(quantize)
    rounding = _precision(precision)
    if quantize is not None and backend == "reference":
        raise Error("the reference back end does not quantize")
    settings = _load_settings(threads, guard, loader, max_isa, cpus, memory_limit, seed)
    target_names = _target_names(targets)
    weights = read_weights(params)
    given = len(weights)
    programs = read_programs(source, weights)
    imports = names_of(imports)
    feeds = read_feeds(examples, programs)

    if len(programs) == 1 and _native.is_module(programs[0].contents):
        if quantize is not None or dims or precision != "f32":
            name = "dims" if dims else "quantize" if quantize else "precision"
            raise Error(f"the source is a compiled module, and {name} needs the program")
        image, inputs = programs[0].contents, input_files([], params, weights)
        return Module(Compiled(image, weights, _variant(backend), settings, inputs=inputs))
    if backend == "portable" and "portable" not in target_names:
        target_names.append("portable")
    if targets is not None:  # the module may not run here, and so measure nothing
        programs = with_shapes(programs, feeds)
    options = _native.Options(
        weights,
        call_targets=call_targets(imports, kernels),
        targets=target_names,
        strict=bool(strict),
        max_isa=settings["max_isa"],
        quantization=quantization,
        memory_limit=settings["memory_limit"],
        runs_here=targets is None,
        debug_info=bool(debug_info),
        large_winograd=bool(large_winograd),
        dims=read_dims(dims),
        allow_stubs=True,
        precision=rounding,
    )
    executable: Executable
    if backend == "reference":
        executable = Interpreted(programs, weights, options, bool(kernels), settings["seed"])
    else:
        executable = Compiled(
            _native.compile(programs, weights, options),
            weights,
            _variant(backend),
            settings,
            inputs=input_files(programs, params, weights),
            saves_weights=len(weights) > given,
            may_be_foreign=targets is not None,
            imports=imports,
            origin=(programs, options, weights),
        )
    module = Module(executable)
    if feeds:
        executable.rehearse(lambda: [module.functions[name](**feed) for name, feed in feeds])
    return module


def load(
    path: Path,
    params: Params = None,
    threads: int | None = None,
    backend: Backend = "native",
    guard: bool = False,
    loader: Loader = "embedded",
    max_isa: str | None = None,
    cpus: Cpus = None,
    memory_limit: int | None = None,
    seed: int | None = None,
) -> Module:
    """Loads a .tenon file. The other arguments are those of `compile`.

    A module is a program: load only those that you trust.
    """
    settings = _load_settings(threads, guard, loader, max_isa, cpus, memory_limit, seed)
    variant = _variant(backend)
    weights = read_weights(params)
    inputs = input_files([], params, weights)
    return Module(
        Compiled(encode_path(path), weights, variant, settings, is_path=True, inputs=inputs)
    )


def pack(
    module: Path | bytes,
    params: Params,
    output: Path,
    embed: bool = False,
    threads: int | None = None,
    progress: Callable[[int, int], object] | None = None,
) -> None:
    """Writes the weights as a module's code reads them, to a file that loads map and use in place.

    Args:
        module: A .tenon file, or its bytes. It may be for another machine.
        params: As for `compile`.
        output: Is replaced whole or not at all. It is a safetensors file, to give as `params`.
        embed: Makes it instead a module that has its weights in it.
        threads: How many threads work on it.
        progress: Is called now and then with the bytes that are done, and those in all.
    """
    weights = read_weights(params)
    source = module if isinstance(module, bytes) else encode_path(module)
    is_path = not isinstance(module, bytes)
    loaded = _native.load(source, is_path, weights, _thread_count(threads), inspect_only=True)
    loaded.pack(
        weights, output_path(output, input_files([], params, weights)), bool(embed), progress
    )


@overload
def emit(
    source: Source,
    stage: Literal["module"],
    params: Params = None,
    targets: Targets = None,
    strict: bool = False,
    max_isa: str | None = None,
    quantize: str | None = None,
    imports: Iterable[str] = (),
    kernels: Kernels = None,
    debug_info: bool = False,
    large_winograd: bool = False,
    *,
    dims: Dims = None,
    precision: Precision = "f32",
) -> bytes: ...
@overload
def emit(
    source: Source,
    stage: Literal["graph", "plan", "loops", "llvm", "asm", "remarks"],
    params: Params = None,
    targets: Targets = None,
    strict: bool = False,
    max_isa: str | None = None,
    quantize: str | None = None,
    imports: Iterable[str] = (),
    kernels: Kernels = None,
    debug_info: bool = False,
    large_winograd: bool = False,
    after: str | None = None,
    whole_constants: bool = False,
    *,
    dims: Dims = None,
    precision: Precision = "f32",
) -> str: ...
def emit(
    source: Source,
    stage: str,
    params: Params = None,
    targets: Targets = None,
    strict: bool = False,
    max_isa: str | None = None,
    quantize: str | None = None,
    imports: Iterable[str] = (),
    kernels: Kernels = None,
    debug_info: bool = False,
    large_winograd: bool = False,
    after: str | None = None,
    whole_constants: bool = False,
    *,
    dims: Dims = None,
    precision: Precision = "f32",
) -> str | bytes:
    """Compiles without loading, and returns the text of a stage or the bytes of a .tenon file.

    Args:
        after: For "graph" and "loops": the pass after which to print, "import" or "all".
        whole_constants: For "graph", which otherwise shows the first 16 elements of each.

    The other arguments are those of `compile`.
    """
    _require_one_of("stage", stage, list(Artifact.__members__))
    if after is not None and not (isinstance(after, str) and after.isprintable()):
        raise Error(f"after is {after!r}, expected the name of a pass, or None")
    weights = read_weights(params)
    programs = read_programs(source, None if stage == "module" else weights)
    options = _native.Options(
        weights,
        call_targets=call_targets(names_of(imports), kernels),
        targets=_target_names(targets),
        strict=bool(strict),
        max_isa=_isa_name(max_isa),
        quantization=_quantization(quantize),
        debug_info=bool(debug_info),
        large_winograd=bool(large_winograd),
        dims=read_dims(dims),
        precision=_precision(precision),
    )
    output = _native.compile(
        programs, weights, options, Artifact[stage], after or "", bool(whole_constants)
    )
    return output if stage == "module" else output.decode(errors="replace")


def _quantization(quantize: str | None) -> _native.Quantization:
    _require_one_of("quantize", quantize, [None, "int8", "int4"])
    return _native.Quantization[quantize or "none"]


def _precision(precision: Precision) -> _native.Precision:
    _require_one_of("precision", precision, get_args(Precision))
    return _native.Precision[precision]


def _byte_limit(limit: object) -> int:
    if limit is None:
        return 0
    if not isinstance(limit, numbers.Integral) or not 0 < int(limit) < 2**63:
        raise Error(f"memory_limit is {limit!r}, expected a positive number of bytes or None")
    return int(limit)


def _seed(seed: object) -> int | None:
    if seed is None:
        return None
    if not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**64:
        raise Error(f"seed is {seed!r}, expected a whole number from 0 to 2**64 - 1, or None")
    return int(seed)


def _load_settings(
    threads: object,
    guard: object,
    loader: str,
    max_isa: object,
    cpus: object,
    memory_limit: object,
    seed: object = None,
) -> LoadSettings:
    _require_one_of("loader", loader, get_args(Loader))
    return {
        "threads": _thread_count(threads),
        "guard": bool(guard),
        "loader": _native.Loader[loader],
        "max_isa": _isa_name(max_isa),
        "cpus": _cpu_list(cpus),
        "memory_limit": _byte_limit(memory_limit),
        "seed": _seed(seed),
    }


def _require_one_of(name: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise Error(f"{name} is {value!r}, expected {' or '.join(map(repr, choices))}")


def _variant(backend: Backend) -> str | None:
    _require_one_of("for a compiled module, backend", backend, ["native", "portable"])
    return "portable" if backend == "portable" else None


def _thread_count(threads: object) -> int:
    if threads is None:
        return 0
    if not isinstance(threads, numbers.Integral) or not 1 <= int(threads) <= _MOST_THREADS:
        raise Error(f"threads is {threads!r}, expected a positive number or None")
    return int(threads)


def _isa_name(max_isa: object) -> str:
    if max_isa is None:
        return ""
    if not isinstance(max_isa, str) or not max_isa or not max_isa.isprintable():
        raise Error(f"max_isa is {max_isa!r}, expected a name such as 'x86-64-v3', or None")
    return max_isa


def _cpu_list(cpus: object) -> str | None:
    if cpus is None:
        return None
    if isinstance(cpus, str) and cpus.isprintable():
        return cpus
    if isinstance(cpus, Iterable) and not isinstance(cpus, str | bytes):
        items = list(cpus)
        if items and all(isinstance(cpu, numbers.Integral) and int(cpu) >= 0 for cpu in items):
            return ",".join(str(int(cpu)) for cpu in items)
    raise Error(f"cpus is {cpus!r}, expected a list such as '4-7' or [0, 2], or None")


def _target_names(targets: object) -> list[str]:
    if targets is None:
        return []
    if isinstance(targets, Iterable) and not isinstance(targets, str):
        return [str(target) for target in targets]
    return [str(targets)]
