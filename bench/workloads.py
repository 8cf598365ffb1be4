"""The programs that are measured, in JAX. Every engine builds the same ones from the same seed."""

import dataclasses
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from bench import llm, narrow_models, onnx_models
from bench.rows import PytorchTask, Row
from examples import adam
from examples.adam import Params
from examples.gpt2 import generate, model
from examples.llm import model as llm_model

GPT2_CACHE_CAPACITY = 256  # small, in favour of engines that read all of the cache


@dataclasses.dataclass
class Workload:
    """`function(params, *inputs) -> result`, or, if there is a state to carry from call to call,
    `function(params, *inputs, state) -> (result, state)`."""

    function: Callable[..., Any]
    inputs: tuple[np.ndarray, ...]
    params: dict[str, Any] = dataclasses.field(default_factory=dict)  # constant, so may be packed
    state: Any = None
    # If set, `params` has only shapes, and the values are here.
    params_file: Path | None = None
    # The programs that one would deploy, with symbolic sizes. `function` is named by `entry`.
    export: Callable[[], dict[str, jax.export.Exported]] | None = None
    entry: str = "main"
    # The function of this file that made it, for the engines whose programs are written by hand.
    name: str = ""
    # Of a language model: how its weights are stored, and the tokens that it has read so far.
    precision: str | None = None
    prompt: np.ndarray | None = None
    # If engines write it in a kernel language of their own: how they are to schedule it.
    schedule: str | None = None
    # If it is an ONNX model, and has no function: the file.
    onnx: Path | None = None
    # If that has narrow types: the same model in f32, and what its f32 operands may be rounded to.
    onnx_in_f32: Path | None = None
    rounding: Literal["bf16", "int8"] | None = None
    # If it is a task of examples/flax_training.py, which runs unchanged on a platform of JAX.
    flax_task: str | None = None
    # If it is a program of pytorch_tasks.py, which runs unchanged under torch.compile.
    pytorch: PytorchTask | None = None

    def lower(self) -> jax.stages.Lowered:
        """With static shapes, and the state donated."""
        if self.state is None:
            return jax.jit(self.function).lower(self.params, *self.inputs)
        step = jax.jit(self.function, donate_argnums=1 + len(self.inputs))
        return step.lower(self.params, *self.inputs, self.state)


def build(row: Row) -> Workload:
    workload: Workload = globals()[row.workload](*row.sizes)
    return dataclasses.replace(workload, name=row.workload)


def noise(*shape: int, scale: float = 1.0) -> np.ndarray:
    """Uniform, which is quick to draw, with a standard deviation of `scale`."""
    values = np.random.default_rng(shape).random(shape, np.float32)
    values -= 0.5
    values *= scale * 12**0.5
    return values


def matmul(m: int, k: int, n: int) -> Workload:
    return Workload(lambda params, x: x @ params["w"], (noise(m, k),), {"w": noise(k, n)})


def kernel_matmul(schedule: str, size: int) -> Workload:
    return Workload(lambda _, a, b: a @ b, tuple(noise(2, size, size)), schedule=schedule)


def kernel_conv(schedule: str, channels: int, side: int) -> Workload:
    inputs = noise(channels, side, side), noise(channels, channels, 3, 3)
    return Workload(
        lambda _, x, w: lax.conv(x[None], w, (1, 1), "SAME")[0], inputs, schedule=schedule
    )


def kernel_blur(schedule: str, side: int) -> Workload:
    def blur(_: Params, image: Array) -> Array:
        rows = (image[:, :-2] + image[:, 1:-1] + image[:, 2:]) * (1 / 3)
        return (rows[:-2] + rows[1:-1] + rows[2:]) * (1 / 3)

    return Workload(blur, (noise(side + 2, side + 2),), schedule=schedule)


def kernel_sobel(schedule: str, height: int, width: int) -> Workload:
    def sobel(_: Params, image: Array) -> Array:
        p = image.astype(jnp.int16)
        across, down = p[:, 2:] - p[:, :-2], p[2:] - p[:-2]
        size = abs(across[:-2] + 2 * across[1:-1] + across[2:])
        size += abs(down[:, :-2] + 2 * down[:, 1:-1] + down[:, 2:])
        return jnp.minimum(size, 255).astype(jnp.uint8)

    pixels = (128 + noise(height, width, scale=20)).astype(np.uint8)
    return Workload(sobel, (pixels,), schedule=schedule)


def softmax(rows: int, columns: int) -> Workload:
    return Workload(lambda _, x: jax.nn.softmax(x), (noise(rows, columns),))


def layer_norm(rows: int, columns: int) -> Workload:
    params = {"norm.weight": 1 + noise(columns, scale=0.1), "norm.bias": noise(columns)}
    return Workload(
        lambda params, x: model.layer_norm(model.Config(), params, "norm", x),
        (noise(rows, columns),),
        params,
    )


def bias_gelu(rows: int, columns: int) -> Workload:
    inputs, params = (noise(rows, columns),), {"bias": noise(columns)}
    return Workload(lambda params, x: jax.nn.gelu(x + params["bias"]), inputs, params)


def stencil(rows: int, columns: int) -> Workload:
    def blur(_: Params, x: Array) -> Array:
        shifted = [x[i : rows - 2 + i, j : columns - 2 + j] for i in range(3) for j in range(3)]
        return sum(shifted[1:], shifted[0]) * (1 / 9)

    return Workload(blur, (noise(rows, columns),))


def scan(steps: int) -> Workload:
    def smooth(_: Params, inputs: Array) -> Array:
        return lax.scan(lambda state, x: (0.99 * state + x, None), jnp.zeros(8), inputs)[0]

    return Workload(smooth, (noise(steps, 8),))


def training(
    classify: Callable[[Params, Array], Array], shapes: dict[str, tuple[int, ...]], x: np.ndarray
) -> Workload:
    """One step of Adam on a classifier with a weight and a bias for each of `shapes`."""

    def loss(params: Params, x: Array, labels: Array) -> Array:
        log_odds = jax.nn.log_softmax(classify(params, x))
        return -jnp.mean(jnp.sum(log_odds * jax.nn.one_hot(labels, 10), axis=1))

    def step(_: Params, x: Array, labels: Array, state: adam.State) -> tuple[Array, adam.State]:
        value, gradient = jax.value_and_grad(loss)(state.params, x, labels)
        return value, adam.update(state, gradient, 1e-5)  # slow, so the loss stays far from zero

    params: dict[str, Any] = {}
    for name, shape in shapes.items():
        params[f"{name}.weight"] = noise(*shape, scale=float(np.prod(shape[:-1])) ** -0.5)
        params[f"{name}.bias"] = noise(shape[-1], scale=0.1)
    labels = np.arange(len(x), dtype=np.int32) % 10
    return Workload(step, (x, labels), state=jax.tree.map(np.array, adam.start(params)))


def train_mlp(batch: int) -> Workload:
    def classify(params: Params, x: Array) -> Array:
        for name in ("first", "second"):
            x = jax.nn.relu(model.linear(params, name, x))
        return model.linear(params, "last", x)

    shapes = {"first": (784, 512), "second": (512, 512), "last": (512, 10)}
    return training(classify, dict(shapes), noise(batch, 784))


def train_cnn(batch: int) -> Workload:
    def classify(params: Params, x: Array) -> Array:
        for name in ("first", "second"):
            x = lax.conv_general_dilated(
                x, params[f"{name}.weight"], (1, 1), "SAME", None, None, ("NHWC", "HWIO", "NHWC")
            )
            x = jax.nn.relu(x + params[f"{name}.bias"])
            x = lax.reduce_window(x, -np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return model.linear(params, "last", x.reshape(batch, -1))

    shapes = {"first": (3, 3, 1, 16), "second": (3, 3, 16, 32), "last": (7 * 7 * 32, 10)}
    return training(classify, shapes, noise(batch, 28, 28, 1))


def gpt2(step: Callable[..., Any], *inputs: np.ndarray) -> Workload:
    folder = generate.find_model()
    config = model.Config.read(folder / "config.json")
    capacity = max(GPT2_CACHE_CAPACITY, inputs[0].size)
    empty = model.empty_cache(config, capacity)
    return Workload(
        functools.partial(step, config),
        inputs,
        model.param_shapes(config),
        state=jax.tree.map(lambda part: noise(*part.shape), empty),
        params_file=folder / "model.safetensors",
        export=functools.partial(model.export, config, capacity),
        entry=step.__name__,
    )


def gpt2_prefill(tokens: int) -> Workload:
    return gpt2(model.prefill, np.random.default_rng(0).integers(0, 50257, tokens, np.int32))


def gpt2_decode(position: int) -> Workload:
    return gpt2(model.decode, np.array(262, np.int32), np.array(position, np.int32))


def language_model(
    step: Callable[..., Any], precision: str, tokens: np.ndarray, start: int
) -> Workload:
    config, weights = llm.model_at(precision)
    return Workload(
        functools.partial(step, config),
        (tokens, np.array(start, np.int32)),
        llm_model.param_shapes(config),
        state=llm_model.empty_cache(config, llm.CAPACITY),
        params_file=weights,
        export=functools.partial(llm_model.export, config, llm.CAPACITY),
        entry=step.__name__,
        precision=precision,
        prompt=llm.passages()[0, :start] if start > 0 else None,
    )


def llm_prefill(precision: str, tokens: int) -> Workload:
    return language_model(llm_model.prefill, precision, llm.passages()[0, :tokens], 0)


def llm_decode(precision: str, position: int) -> Workload:
    return language_model(
        llm_model.decode, precision, np.array(llm.passages()[0, position]), position
    )


def onnx_model(name: str, batch: int) -> Workload:
    path, inputs = onnx_models.find(name)
    batches = tuple(np.concatenate([np.roll(x, i) for i in range(batch)]) for x in inputs.values())
    return Workload(lambda *_: NotImplemented, batches, onnx=path)


def narrow_model(name: str, form: str) -> Workload:
    wide = onnx_model(name, 1)
    if form == "bf16":
        return dataclasses.replace(wide, onnx_in_f32=wide.onnx, rounding="bf16")
    return dataclasses.replace(wide, onnx=narrow_models.find(name, form), onnx_in_f32=wide.onnx)


def narrow_matmul(form: str, m: int, k: int, n: int) -> Workload:
    x = noise(m, k)
    if form == "bf16":  # which ONNX Runtime does not multiply
        return Workload(
            lambda params, x: jnp.dot(x, params["w"], preferred_element_type=np.float32),
            (x.astype(jnp.bfloat16),),
            {"w": noise(k, n).astype(jnp.bfloat16)},
        )
    return Workload(
        lambda *_: NotImplemented,
        ((128 + 64 * x).astype(np.uint8) if form == "int8" else x,),
        onnx=narrow_models.find(f"{k}x{n}", form),
        onnx_in_f32=narrow_models.find(f"{k}x{n}", "f32") if form == "fp16" else None,
        rounding="int8" if form == "nbits level 4" else None,
    )


def flax(task: str) -> Workload:
    return Workload(lambda *_: NotImplemented, (), flax_task=task)


def pytorch(kind: str, model: str, batch: int, size: int) -> Workload:
    return Workload(lambda *_: NotImplemented, (), pytorch=PytorchTask(kind, model, batch, size))


def trivial() -> Workload:
    return Workload(lambda _, x: x + 1, (noise(4),))


def many_ops(count: int) -> Workload:
    """A deep network of small layers, of ten ops each, whose constants all differ."""

    def network(params: Params, x: Array) -> Array:
        for layer in range(count // 10):
            y = lax.tanh(lax.dot(x, params["w"]) * np.float32(1 + layer / count))
            x += y - lax.broadcast(lax.reduce_max(y, (0,)), (len(x),))
        return x

    return Workload(network, (noise(16, 32),), {"w": noise(32, 32)})
