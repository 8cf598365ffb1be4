"""Ordinary PyTorch programs with random weights, run eagerly or under `torch.compile`.

`python -m bench.pytorch_tasks BACKEND TASK MODEL BATCH SIZE` prints the seconds of a first call.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

import torch
import torchvision
import transformers
from torch import Tensor, nn

from bench import machine
from bench.rows import PytorchTask

CLASSES = 10
NEW_TOKENS = 32

_SMOL_LM = {"hidden_size": 576, "intermediate_size": 1536, "num_attention_heads": 9}
_LLAMA = _SMOL_LM | {"num_key_value_heads": 3, "tie_word_embeddings": True}
# For each: the head that it has, its type of model, and what is not that type's default.
_TRANSFORMERS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "bert": ("SequenceClassification", "bert", {"num_labels": CLASSES}),
    "minilm": (
        "SequenceClassification",
        "bert",
        {
            "num_labels": CLASSES,
            "hidden_size": 384,
            "num_hidden_layers": 6,
            "intermediate_size": 1536,
        },
    ),
    "distilgpt2": ("CausalLM", "gpt2", {"n_layer": 6}),
    "smollm2": ("CausalLM", "llama", _LLAMA | {"num_hidden_layers": 30, "vocab_size": 49152}),
    "small_llama": ("CausalLM", "llama", _LLAMA | {"num_hidden_layers": 4, "vocab_size": 8192}),
}


def _build(task: PytorchTask) -> tuple[nn.Module, Tensor]:
    torch.manual_seed(0)
    if task.model in _TRANSFORMERS:
        head, kind, settings = _TRANSFORMERS[task.model]
        config = transformers.AutoConfig.for_model(
            kind, **settings, use_cache=task.kind == "generate"
        )
        model = getattr(transformers, f"AutoModelFor{head}").from_config(config)
        return model, torch.randint(3, config.vocab_size, (task.batch, task.size))
    if task.model == "mlp":
        hidden = [nn.Linear(task.size, 512), nn.ReLU(), nn.Linear(512, 512), nn.ReLU()]
        return nn.Sequential(*hidden, nn.Linear(512, CLASSES)), torch.randn(task.batch, task.size)
    model = torchvision.models.get_model(task.model, num_classes=CLASSES)
    if task.model.startswith("vit"):  # its head starts at zero
        nn.init.normal_(model.heads.head.weight)
    images = torch.randn(task.batch, 3, task.size, task.size)
    layout = torch.channels_last  # the best for eager and Inductor
    return model.to(memory_format=layout), images.to(memory_format=layout)


def _logits(result: Any) -> Tensor:
    logits: Tensor = getattr(result, "logits", result)
    return logits


def step(task: PytorchTask, backend: str | None) -> Callable[[], Any]:
    """One inference, one `generate` or one step of training. With no back end, it is eager."""
    torch.compiler.reset()
    torch.set_num_threads(machine.threads())
    model: Any
    model, x = _build(task)
    model.train(task.kind == "train")
    if backend:
        model.forward = torch.compile(model.forward, backend=backend)
    if task.kind == "infer":
        return torch.no_grad()(lambda: _logits(model(x)).numpy())
    if task.kind == "generate":
        lengths = {"min_new_tokens": NEW_TOKENS, "max_new_tokens": NEW_TOKENS}
        return lambda: model.generate(x, do_sample=False, pad_token_id=0, **lengths).numpy()

    # Eager's best is its fused kernel, and a compiler gets the plain form.
    optimizer = torch.optim.AdamW(model.parameters(), 1e-5, fused=not backend or None)
    update = torch.compile(optimizer.step, backend=backend) if backend else optimizer.step
    labels = torch.randint(CLASSES, (task.batch,))

    def train() -> Any:
        optimizer.zero_grad()
        if isinstance(model, transformers.GenerationMixin):
            loss = model(x, labels=x).loss
        else:
            loss = nn.functional.cross_entropy(_logits(model(x)), labels)
        loss.backward()
        update()
        return loss.detach().numpy()

    return train


def first_call(task: PytorchTask, backend: str) -> Callable[[], float]:
    """In a new process, with empty caches."""

    def seconds() -> float:
        with tempfile.TemporaryDirectory() as cache:
            folders = ("TENON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR", "TMPDIR")
            settings = dict.fromkeys(folders, cache) | {"TENON_CACHE_MEGABYTES": ""}
            command = [sys.executable, "-m", __name__, backend, *map(str, task)]
            environment, folder = os.environ | settings, machine.BUILD.parent
            return float(subprocess.check_output(command, env=environment, cwd=folder))

    return seconds


if __name__ == "__main__":
    backend, kind, name, batch, size = sys.argv[1:]
    run = step(PytorchTask(kind, name, int(batch), int(size)), backend)
    start = time.perf_counter()
    run()
    print(time.perf_counter() - start)
