"""The rows of the table. This file imports nothing heavy; workloads.py has the programs."""

import dataclasses
from typing import Literal, NamedTuple

Mode = Literal["call", "compile", "memory", "first_call"]  # what an engine is asked for
Probe = Literal["fma", "int8", "bf16", "read", "copy"]


@dataclasses.dataclass(frozen=True)
class Limit:
    """The work that no engine can avoid: arithmetic of some type, or bytes to read or copy."""

    probe: Probe
    amount: int


@dataclasses.dataclass(frozen=True)
class Row:
    name: str
    workload: str  # a function of workloads.py
    sizes: tuple[int | str, ...] = ()  # its arguments
    limit: Limit | None = None
    mode: Mode = "call"
    peers: tuple[str, ...] | None = None  # by default, all that can run it
    tolerance: float = 1e-3  # of the norm of the difference, relative to the norm of the result

    @property
    def measures_itself(self) -> bool:
        """In a process of its own, and once."""
        return self.mode in ("memory", "first_call")


class PytorchTask(NamedTuple):
    kind: str  # "infer", "generate" or "train"
    model: str
    batch: int
    size: int  # of an image's side, or in tokens


GPT2_WEIGHT_BYTES = 4 * 124_439_808
GPT2_MATRIX_ELEMENTS = 12 * 12 * 768 * 768


def matmul(m: int, k: int, n: int) -> Row:
    limit = Limit("read", 4 * k * n) if m == 1 else Limit("fma", 2 * m * k * n)
    return Row(f"matmul {m}x{k}x{n}", "matmul", (m, k, n), limit)


def streaming(name: str, workload: str, rows: int, columns: int) -> Row:
    limit = Limit("copy", 4 * rows * columns)
    return Row(f"{name} {rows}x{columns}", workload, (rows, columns), limit)


def gpt2_prefill(tokens: int) -> Row:
    causal_attention = 12 * 768 * tokens * (tokens + 1)
    limit = Limit("fma", 2 * (tokens * GPT2_MATRIX_ELEMENTS + causal_attention + 768 * 50257))
    return Row(f"gpt2 prefill, {tokens} tokens", "gpt2_prefill", (tokens,), limit)


def gpt2_decode(position: int) -> Row:
    unread_positions = 4 * 1023 * 768
    limit = Limit("read", GPT2_WEIGHT_BYTES - unread_positions + 4 * 2 * 12 * 768 * position)
    return Row(f"gpt2 decode at {position}", "gpt2_decode", (position,), limit)


# SmolLM2-135M. At int4 its embedding keeps 8 bits, in llama.cpp too.
LLM_LAYER_ELEMENTS, LLM_EMBEDDING_ELEMENTS = 30 * 576 * (2 * 576 + 2 * 192 + 3 * 1536), 49152 * 576
LLM_BITS = {"f32": (32, 32), "bf16": (16, 16), "int8": (8.5, 8.5), "int4": (4.5, 8.5)}
# llama.cpp keeps its cache in f16, and rounds activations to the weights' type or to 8 bits.
LLM_TOLERANCES = {"f32": 0.01, "bf16": 0.05, "int8": 0.15, "int4": 0.6}


def llm_prefill(precision: str, tokens: int) -> Row:
    name, tolerance = f"llm {precision} prefill, {tokens}", LLM_TOLERANCES[precision]
    return Row(name, "llm_prefill", (precision, tokens), peers=("llama_cpp",), tolerance=tolerance)


def llm_decode(precision: str, position: int) -> Row:
    layer_bits, embedding_bits = LLM_BITS[precision]
    weights = (LLM_LAYER_ELEMENTS * layer_bits + LLM_EMBEDDING_ELEMENTS * embedding_bits) / 8
    limit = Limit("read", int(weights) + 4 * 2 * 30 * 192 * position)
    name, tolerance = f"llm {precision} decode at {position}", LLM_TOLERANCES[precision]
    sizes = (precision, position)
    return Row(name, "llm_decode", sizes, limit, peers=("llama_cpp",), tolerance=tolerance)


TUNING_SECONDS = 60


def scheduled(name: str, workload: str, sizes: tuple[int, ...], limit: Limit) -> list[Row]:
    return [
        Row(f"kernel {name}, {how}", workload, (how, *sizes), limit, peers=("tvm", "halide"))
        for how in ("automatic", "tuned")
    ]


def encoder_flops(layers: int, width: int, length: int) -> int:
    return 2 * layers * length * (12 * width**2 + 2 * length * width)


# Of their convolutions and matrix products, computed directly.
ONNX_FLOPS = {
    "bert": encoder_flops(12, 768, 128),
    "minilm": encoder_flops(6, 384, 128),
    "vit": encoder_flops(12, 768, 197) + 2 * 196 * 768**2,
    "whisper_encoder": encoder_flops(4, 384, 1500) + 2 * 3 * 384 * (3000 * 80 + 1500 * 384),
    "resnet": 2 * 4_089_184_256,
    "mobilenet": 2 * 300_774_272,
}


def onnx_rows(name: str, flops: int) -> list[Row]:
    def run(label: str, batch: int) -> Row:
        peers, limit = ("ort", "openvino", "torch", "iree"), Limit("fma", batch * flops)
        return Row(label, "onnx_model", (name, batch), limit, "call", peers, 1e-4)

    return [
        run(f"onnx {name}", 1),
        run(f"onnx {name}, batch 8", 8),
        Row(f"compile onnx {name}", "onnx_model", (name, 1), None, "compile", ("ort",)),
        Row(f"memory, onnx {name}", "onnx_model", (name, 1), None, "memory", ("ort",)),
    ]


NARROW_PEERS = ("ort", "openvino", "tenon_f32")


def narrow_model(name: str, form: str, probe: Probe, tolerance: float) -> Row:
    label, limit = f"narrow {name}, {form}", Limit(probe, ONNX_FLOPS[name])
    return Row(label, "narrow_model", (name, form), limit, "call", NARROW_PEERS, tolerance)


def narrow_matmul(form: str, m: int, size: int, probe: Probe, bits: int, tolerance: float) -> Row:
    """By a square matrix, which has so many bits for each element, with its scales."""
    limit = Limit("read", size**2 * bits // 8) if m == 1 else Limit(probe, 2 * m * size**2)
    label, peers = f"narrow {m}x{size}, {form}", ("xla",) if form == "bf16" else NARROW_PEERS
    return Row(label, "narrow_matmul", (form, m, size, size), limit, "call", peers, tolerance)


# The tolerance of a model covers its distance from f32.
BYTE_MATMUL = narrow_matmul("int8", 1024, 1024, "int8", 8, 0)
STATIC_CONVNETS = tuple(narrow_model("resnet", form, "int8", 0.2) for form in ("qdq", "qoperator"))
FP16_ROWS = (
    narrow_model("minilm", "fp16", "fma", 0.01),
    narrow_matmul("fp16", 1, 4096, "fma", 16, 1e-3),
)
NARROW_ROWS = (
    BYTE_MATMUL,
    *STATIC_CONVNETS,
    narrow_model("minilm", "dynamic", "int8", 0.2),
    *(narrow_matmul("nbits level 0", m, 4096, "fma", 5, 1e-3) for m in (1, 128)),
    *(narrow_matmul("nbits level 4", m, 4096, "int8", 5, 0.02) for m in (1, 128)),
    *FP16_ROWS,
    narrow_matmul("bf16", 1024, 1024, "bf16", 16, 1e-3),
    narrow_model("minilm", "bf16", "bf16", 0.05),
)


def pytorch_row(task: PytorchTask) -> Row:
    name = f"torch {task.kind} {task.model}, {task.batch}x{task.size}"
    # Inductor's dropout draws other numbers than eager's.
    tolerance = 0.2 if task.kind == "train" else 1e-3
    return Row(name, "pytorch", task, peers=("torch", "inductor"), tolerance=tolerance)


def pytorch_first_call(task: PytorchTask) -> Row:
    name = f"first call, torch {task.kind} {task.model}"
    return Row(name, "pytorch", task, mode="first_call", peers=("inductor",))


PYTORCH_TASKS = tuple(
    PytorchTask(*task)
    for task in (
        ("infer", "mlp", 8, 784),
        ("infer", "resnet18", 1, 224),
        ("infer", "resnet50", 8, 224),
        ("infer", "mobilenet_v3_large", 1, 224),
        ("infer", "convnext_tiny", 1, 224),
        ("infer", "vit_b_16", 1, 224),
        ("infer", "minilm", 1, 32),
        ("infer", "bert", 8, 128),
        ("generate", "distilgpt2", 1, 32),
        ("generate", "smollm2", 1, 32),
        ("train", "mlp", 128, 784),
        ("train", "resnet18", 16, 112),
        ("train", "mobilenet_v2", 16, 112),
        ("train", "minilm", 8, 128),
        ("train", "small_llama", 4, 256),
    )
)
FLAX_TASKS = ("cnn", "transformer")
KERNEL_MATMUL_LIMIT = Limit("fma", 2 * 1024**3)

ROWS = (
    matmul(1024, 1024, 1024),
    matmul(128, 768, 3072),
    matmul(1, 768, 50257),
    matmul(7, 333, 1001),
    streaming("softmax", "softmax", 4096, 1024),
    streaming("layer norm", "layer_norm", 4096, 1024),
    streaming("bias + gelu", "bias_gelu", 4096, 3072),
    streaming("3x3 stencil", "stencil", 2048, 2048),
    Row("scan, 100000 steps", "scan", (100_000,)),
    Row("train mlp, batch 128", "train_mlp", (128,)),
    Row("train cnn, batch 32", "train_cnn", (32,)),
    *(Row(f"flax {task} step", "flax", (task,), peers=("xla",)) for task in FLAX_TASKS),
    *(
        Row(f"flax {task}, first run", "flax", (task,), None, "compile", ("xla",))
        for task in FLAX_TASKS
    ),
    gpt2_prefill(128),
    gpt2_prefill(1024),
    gpt2_decode(192),
    *(row for name, flops in ONNX_FLOPS.items() for row in onnx_rows(name, flops)),
    *NARROW_ROWS,
    *map(pytorch_row, PYTORCH_TASKS),
    *(pytorch_first_call(PYTORCH_TASKS[i]) for i in (0, 1, 3, 7, 8, 11, 13)),
    *(llm_prefill(precision, 128) for precision in LLM_BITS),
    *(llm_decode(precision, 192) for precision in LLM_BITS),
    Row(
        "kernel matmul, by hand", "kernel_matmul", ("by hand", 1024), KERNEL_MATMUL_LIMIT, peers=()
    ),
    *scheduled("matmul", "kernel_matmul", (1024,), KERNEL_MATMUL_LIMIT),
    *scheduled("conv", "kernel_conv", (64, 56), Limit("fma", 2 * 9 * 64**2 * 56**2)),
    *scheduled("blur", "kernel_blur", (2048,), Limit("copy", 4 * 2048**2)),
    *(
        Row(f"kernel sobel, {how}", "kernel_sobel", (how, 1080, 1920), peers=("c",), tolerance=0)
        for how in ("automatic", "line buffers")
    ),
    Row("trivial call", "trivial"),
    Row("compile trivial", "trivial", mode="compile"),
    Row("compile gpt2 prefill", "gpt2_prefill", (128,), mode="compile"),
    Row("compile gpt2 decode", "gpt2_decode", (192,), mode="compile"),
    # These show how the time grows. A peer would take minutes over the rounds.
    *(
        Row(f"compile {ops} ops", "many_ops", (ops,), mode="compile", peers=())
        for ops in (5_000, 15_000, 50_000)
    ),
    Row("memory, gpt2 in tenon-run", "gpt2_prefill", (128,), mode="memory", peers=()),
)

# The same program, with less work and with more.
GROWING_ROWS = (
    (gpt2_prefill(128), gpt2_prefill(1024)),
    *(tuple(onnx_rows(name, flops)[:2]) for name, flops in ONNX_FLOPS.items()),
)

HEADLINE_ROWS = (
    gpt2_prefill(128).name,
    gpt2_decode(192).name,
    *(f"onnx {name}" for name in ("bert", "minilm", "resnet", "mobilenet")),
)
