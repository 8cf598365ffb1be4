"""PyTorch in inference mode, with its fused attention, and channels last for convolutions."""

from collections.abc import Callable
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from bench import architectures, machine, pytorch_tasks
from bench.workloads import Workload
from examples.gpt2.model import Config

Params = dict[str, Tensor]

torch.set_num_threads(machine.threads())


def _norm(params: Params, name: str, x: Tensor) -> Tensor:
    return functional.layer_norm(x, x.shape[-1:], params[f"{name}.weight"], params[f"{name}.bias"])


def _stencil(_: Params, x: Tensor) -> Tensor:
    return functional.avg_pool2d(x[None], 3, stride=1)[0]


def _gpt2(params: Params, tokens: Tensor, start: int, cache: list[list[Tensor]]) -> Tensor:
    def linear(name: str, x: Tensor) -> Tensor:
        return torch.addmm(params[f"{name}.bias"], x, params[f"{name}.weight"])

    end = start + tokens.numel()
    x = params["wte.weight"][tokens.ravel()] + params["wpe.weight"][start:end]
    for layer, (keys, values) in enumerate(cache):
        block = f"h.{layer}"
        qkv = linear(f"{block}.attn.c_attn", _norm(params, f"{block}.ln_1", x))
        queries, keys[:, start:end], values[:, start:end] = qkv.view(
            len(x), 3, Config.heads, -1
        ).permute(1, 2, 0, 3)
        mixed = functional.scaled_dot_product_attention(
            queries[None], keys[None, :, :end], values[None, :, :end], is_causal=start == 0
        )
        x = x + linear(f"{block}.attn.c_proj", mixed[0].transpose(0, 1).flatten(1))
        hidden = linear(f"{block}.mlp.c_fc", _norm(params, f"{block}.ln_2", x))
        x = x + linear(f"{block}.mlp.c_proj", functional.gelu(hidden, approximate="tanh"))
    return params["wte.weight"] @ _norm(params, "ln_f", x[-1])


KERNELS: dict[str, Callable[[Params, Tensor], Tensor]] = {
    "matmul": lambda params, x: x @ params["w"],
    "softmax": lambda _, x: x.softmax(-1),
    "layer_norm": lambda params, x: _norm(params, "norm", x),
    "bias_gelu": lambda params, x: functional.gelu(x + params["bias"], approximate="tanh"),
    "stencil": _stencil,
    "trivial": lambda _, x: x + 1,
}


def _classify(params: Params, x: Tensor) -> Tensor:
    for name in ("first", "second"):
        weight, bias = params[f"{name}.weight"], params[f"{name}.bias"]
        if weight.ndim == 2:
            x = torch.addmm(bias, x, weight).relu()
            continue
        x = functional.conv2d(x.permute(0, 3, 1, 2), weight.permute(3, 2, 0, 1), bias, padding=1)
        x = functional.max_pool2d(x.relu(), 2).permute(0, 2, 3, 1)
    return torch.addmm(params["last.bias"], x.flatten(1), params["last.weight"])


def _training(workload: Workload, x: Tensor, labels: Tensor) -> Callable[[], Any]:
    params = {
        name: torch.tensor(w, requires_grad=True) for name, w in workload.state.params.items()
    }
    adam = torch.optim.Adam(params.values(), 1e-5, (0.9, 0.99), fused=True)
    labels = labels.long()

    def step() -> Any:
        adam.zero_grad()
        loss = functional.cross_entropy(_classify(params, x), labels)
        loss.backward()
        adam.step()
        return loss.detach().numpy()

    return step


def _inference(workload: Workload, inputs: list[Tensor]) -> Callable[[], Tensor] | None:
    if workload.onnx:
        model: Any = architectures.build(workload.onnx.stem).model
        if inputs[0].ndim == 4:
            model = model.to(memory_format=torch.channels_last)
            inputs = [inputs[0].to(memory_format=torch.channels_last)]
        return lambda: model(*inputs)
    if workload.name in KERNELS:
        params = {name: torch.tensor(w) for name, w in workload.params.items()}
        return lambda: KERNELS[workload.name](params, inputs[0])
    if workload.name.startswith("gpt2"):
        params = {name: w.clone() for name, w in load_file(str(workload.params_file)).items()}
        cache = [[torch.tensor(part) for part in layer] for layer in workload.state]
        start = int(inputs[1]) if len(inputs) > 1 else 0
        return lambda: _gpt2(params, inputs[0], start, cache)
    return None


def call(workload: Workload) -> Callable[[], Any] | None:
    if workload.pytorch:
        return pytorch_tasks.step(workload.pytorch, None)
    inputs = [torch.tensor(x) for x in workload.inputs]
    if workload.name.startswith("train_"):
        return _training(workload, *inputs)
    infer = _inference(workload, inputs)
    return torch.inference_mode()(lambda: infer().numpy()) if infer else None
