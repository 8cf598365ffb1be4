"""Writes down English speech, with Whisper: python -m examples.pretrained.transcribe SPEECH.wav.

The encoder and the decoder are exported to ONNX, and compiled into one module.
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io.wavfile
import scipy.signal
import torch
import transformers

import tenon

DEFAULT_MODEL = "openai/whisper-tiny"
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]


def split_heads(attention: Any, x: torch.Tensor) -> torch.Tensor:
    return torch.unflatten(x, -1, (attention.num_heads, -1)).transpose(1, 2)


def keys_and_values(attention: Any, x: torch.Tensor) -> list[torch.Tensor]:
    return [split_heads(attention, project(x)) for project in (attention.k_proj, attention.v_proj)]


def attend(attention: Any, x: torch.Tensor, memory: list[torch.Tensor], is_causal: bool) -> Any:
    keys, values = memory
    mixed = torch.nn.functional.scaled_dot_product_attention(
        split_heads(attention, attention.q_proj(x)), keys, values, is_causal=is_causal
    )
    return attention.out_proj(mixed.transpose(1, 2).flatten(2))


class Listen(torch.nn.Module):
    """The encoder, and the keys and values that each layer of the decoder makes of its result."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model.model

    def forward(self, features: torch.Tensor) -> list[torch.Tensor]:
        heard = self.model.encoder(features)[0]
        layers = self.model.decoder.layers
        return [x for layer in layers for x in keys_and_values(layer.encoder_attn, heard)]


class Predict(torch.nn.Module):
    """The logits of the token after these."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.decoder, self.head = model.model.decoder, model.proj_out

    def forward(self, tokens: torch.Tensor, memory: list[torch.Tensor]) -> Any:
        x = (
            self.decoder.embed_tokens(tokens)
            + self.decoder.embed_positions.weight[: tokens.shape[1]]
        )
        for i, layer in enumerate(self.decoder.layers):
            own = layer.self_attn_layer_norm(x)
            x = x + attend(layer.self_attn, own, keys_and_values(layer.self_attn, own), True)
            asking = layer.encoder_attn_layer_norm(x)
            x = x + attend(layer.encoder_attn, asking, memory[2 * i : 2 * i + 2], False)
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return self.head(self.decoder.layer_norm(x[0, -1]))


def export(module: torch.nn.Module, *inputs: Any, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(module.eval(), inputs, verbose=False, **options)
    assert program is not None
    return program.model_proto


class Transcriber:
    def __init__(self, name: str = DEFAULT_MODEL) -> None:
        model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
        self.extractor = transformers.WhisperFeatureExtractor.from_pretrained(name)
        self.tokenizer = transformers.WhisperTokenizer.from_pretrained(
            name, clean_up_tokenization_spaces=False
        )
        self.longest = model.config.max_target_positions
        features = torch.zeros(1, self.extractor.feature_size, self.extractor.nb_max_frames)
        with torch.no_grad():
            memory = [x.contiguous() for x in Listen(model)(features)]
        tokens = torch.zeros(1, len(PROMPT), dtype=torch.int64)
        sizes: Any = ({1: "length"}, [{} for _ in memory])
        self.module = tenon.compile(
            {
                "listen": export(Listen(model), features),
                "predict": export(Predict(model), tokens, memory, dynamic_shapes=sizes),
            }
        )

    def __call__(self, rate: int, samples: np.ndarray) -> Iterator[str]:
        """The text of each half minute."""
        wanted, piece = self.extractor.sampling_rate, self.extractor.n_samples
        samples = scipy.signal.resample_poly(samples, wanted, rate)
        for start in range(0, len(samples), piece):
            features = self.extractor(samples[start : start + piece], sampling_rate=wanted)
            memory = self.module.listen(np.asarray(features.input_features, np.float32))
            tokens = list(self.tokenizer.convert_tokens_to_ids(PROMPT))
            while len(tokens) < self.longest and tokens[-1] != self.tokenizer.eos_token_id:
                tokens.append(int(self.module.predict(np.array([tokens]), *memory).argmax()))
            yield str(self.tokenizer.decode(tokens, skip_special_tokens=True)).strip()


def read_wave(path: Path) -> tuple[int, np.ndarray]:
    """The rate, and one channel of samples between -1 and 1."""
    rate, samples = scipy.io.wavfile.read(path)
    if samples.dtype.kind != "f":
        limits = np.iinfo(samples.dtype)
        samples = np.interp(samples, [limits.min, limits.max], [-1, 1])
    return rate, samples.mean(axis=1) if samples.ndim > 1 else samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a WAV file")
    parser.add_argument("--model", default=DEFAULT_MODEL, help="a repository or a folder")
    options = parser.parse_args()
    try:
        sound = read_wave(options.speech)
        transcribe = Transcriber(options.model)
    except (OSError, ValueError) as error:
        parser.exit(1, f"error: {error}\n")
    for text in transcribe(*sound):
        print(text, flush=True)


if __name__ == "__main__":
    main()
