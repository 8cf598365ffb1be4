"""Well-known PyTorch models with random weights, and their export to ONNX."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import torch
import transformers

Exporter = Literal["dynamo", "torchscript"]
Inputs = dict[str, torch.Tensor]


class FirstResult(torch.nn.Module):
    """Exporters want tensors in and out, where Transformers has keywords and records."""

    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, inputs, strict=True)))[0]


@dataclass
class Architecture:
    model: torch.nn.Module
    make_inputs: Callable[[int, int], Inputs]  # of a batch and a length

    def __post_init__(self) -> None:
        self.model = FirstResult(self.model, list(self.make_inputs(1, 2))).eval()
        imitate_training(self.model)

    def export(self, path: Path, exporter: Exporter = "dynamo") -> None:
        """With a dynamic batch, and a dynamic length if the model takes tokens."""
        inputs = self.make_inputs(2, 5)
        axes = {
            name: {0: "batch"} if x.is_floating_point() else {0: "batch", 1: "length"}
            for name, x in inputs.items()
        }
        options: dict[str, Any] = (
            {"dynamic_shapes": (tuple(axes.values()),), "verbose": False}
            if exporter == "dynamo"
            else {"dynamic_axes": axes, "opset_version": 17}
        )
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(
                self.model,
                tuple(inputs.values()),
                str(path),
                input_names=list(inputs),
                output_names=["result"],
                dynamo=exporter == "dynamo",
                **options,
            )


@torch.no_grad()
def imitate_training(model: torch.nn.Module) -> None:
    """Fresh biases are zeros and fresh norms change nothing, and exporters drop both."""
    for name, tensor in model.state_dict().items():
        if name.endswith(("bias", "running_mean")):
            tensor.normal_(0, 0.05)
        elif tensor.ndim == 1 and tensor.is_floating_point():
            tensor.uniform_(0.6, 1.0)
        elif tensor.ndim == 4:
            torch.nn.init.kaiming_normal_(tensor)


def _tokens(vocabulary: int) -> Callable[[int, int], Inputs]:
    def make(batch: int, length: int) -> Inputs:
        mask = torch.ones(batch, length, dtype=torch.int64)
        mask[1:, (length + 1) // 2 :] = 0
        return {"input_ids": torch.randint(vocabulary, (batch, length)), "attention_mask": mask}

    return make


def _signal(name: str, *shape: int) -> Callable[[int, int], Inputs]:
    return lambda batch, _: {name: torch.randn(batch, *shape)}


_SMALL_ENCODER: dict[str, Any] = {
    "hidden_size": 48,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 80,
}


def gpt2(small: bool) -> Architecture:
    sizes: dict[str, Any] = {"n_embd": 48, "n_layer": 2, "n_head": 4, "vocab_size": 301}
    config = transformers.GPT2Config(use_cache=False, **(sizes if small else {}))
    return Architecture(transformers.GPT2LMHeadModel(config), _tokens(config.vocab_size))


def llama(small: bool) -> Architecture:
    full = {
        "hidden_size": 576,
        "num_hidden_layers": 30,
        "num_attention_heads": 9,
        "intermediate_size": 1536,
    }
    config = transformers.LlamaConfig(
        use_cache=False,
        vocab_size=301 if small else 49152,
        num_key_value_heads=2 if small else 3,
        **(_SMALL_ENCODER if small else full),
    )
    return Architecture(transformers.LlamaForCausalLM(config), _tokens(config.vocab_size))


def bert(small: bool) -> Architecture:
    config = transformers.BertConfig(**(_SMALL_ENCODER | {"vocab_size": 301} if small else {}))
    return Architecture(transformers.BertModel(config), _tokens(config.vocab_size))


def minilm(small: bool) -> Architecture:
    layers = 1 if small else 6
    config = transformers.BertConfig(
        hidden_size=384, num_hidden_layers=layers, intermediate_size=1536
    )
    return Architecture(transformers.BertModel(config), _tokens(config.vocab_size))


def vit(small: bool) -> Architecture:
    config = transformers.ViTConfig(**(_SMALL_ENCODER | {"image_size": 64} if small else {}))
    side = 64 if small else 224
    return Architecture(transformers.ViTModel(config), _signal("pixel_values", 3, side, side))


def resnet(small: bool) -> Architecture:
    sizes: dict[str, Any] = {
        "embedding_size": 24,
        "hidden_sizes": [128, 160, 192],
        "depths": [2, 2, 1],
    }
    config = transformers.ResNetConfig(num_labels=1000, **(sizes if small else {}))
    side = 70 if small else 224
    model = transformers.ResNetForImageClassification(config)
    return Architecture(model, _signal("pixel_values", 3, side, side))


def mobilenet(small: bool) -> Architecture:
    config = transformers.MobileNetV2Config(
        num_labels=1000, tf_padding=False, depth_multiplier=0.35 if small else 1.0
    )
    side = 66 if small else 224
    model = transformers.MobileNetV2ForImageClassification(config)
    return Architecture(model, _signal("pixel_values", 3, side, side))


def _whisper_config(small: bool) -> Any:
    sizes: dict[str, Any] = {
        "d_model": 48,
        "encoder_layers": 2,
        "decoder_layers": 2,
        "encoder_ffn_dim": 80,
        "decoder_ffn_dim": 80,
        "max_source_positions": 37,
    }
    return transformers.WhisperConfig(use_cache=False, **(sizes if small else {}))


def whisper_encoder(small: bool) -> Architecture:
    config = _whisper_config(small)
    features = _signal("input_features", config.num_mel_bins, 2 * config.max_source_positions)
    return Architecture(transformers.WhisperModel(config).encoder, features)


def whisper(small: bool) -> Architecture:
    config = _whisper_config(small)

    def make(batch: int, length: int) -> Inputs:
        frames = 2 * config.max_source_positions
        return {
            "input_features": torch.randn(batch, config.num_mel_bins, frames),
            "decoder_input_ids": torch.randint(config.vocab_size, (batch, length)),
        }

    return Architecture(transformers.WhisperModel(config), make)


def build(name: str, small: bool = False) -> Architecture:
    torch.manual_seed(0)
    makers = [gpt2, llama, bert, minilm, vit, resnet, mobilenet, whisper, whisper_encoder]
    return next(make for make in makers if make.__name__ == name)(small)
