"""Ranks sentences by how like the first they are: python -m examples.pretrained.embed A B C.

The model is all-MiniLM-L6-v2, from the ONNX files that are published for it.
"""

import argparse
from pathlib import Path

import huggingface_hub
import numpy as np
import tokenizers

import tenon

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
LONGEST = 512  # the model's positions
SENTENCES = [
    "How do I make my model run faster?",
    "The kettle is in the cupboard by the door.",
    "Compiling a neural network speeds up inference.",
    "She ran the marathon in under three hours.",
]


def download(quantized: bool = False) -> tuple[Path, Path]:
    """The model and its tokenizer."""
    model = "onnx/model_quantized.onnx" if quantized else "onnx/model.onnx"
    return (
        Path(huggingface_hub.hf_hub_download(REPOSITORY, model)),
        Path(huggingface_hub.hf_hub_download(REPOSITORY, "tokenizer.json")),
    )


def tokenize(tokenizer_file: Path, sentences: list[str]) -> dict[str, np.ndarray]:
    tokenizer = tokenizers.Tokenizer.from_file(str(tokenizer_file))
    tokenizer.enable_padding()
    tokenizer.no_truncation()
    encoded = tokenizer.encode_batch(sentences)
    if (length := len(encoded[0].ids)) > LONGEST:
        raise ValueError(f"a sentence has {length} tokens; the limit is {LONGEST}")
    return {
        "input_ids": np.array([each.ids for each in encoded], np.int64),
        "attention_mask": np.array([each.attention_mask for each in encoded], np.int64),
        "token_type_ids": np.array([each.type_ids for each in encoded], np.int64),
    }


def embed(module: tenon.Module, inputs: dict[str, np.ndarray]) -> np.ndarray:
    """A unit vector for each sentence: the direction of the mean of its tokens' states."""
    sums = (module.main(**inputs) * inputs["attention_mask"][..., None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", nargs="*", default=SENTENCES)
    parser.add_argument("--quantized", action="store_true", help="use the file of 8-bit weights")
    options = parser.parse_args()
    try:
        model, tokenizer = download(options.quantized)
    except OSError as error:
        parser.exit(1, f"error: cannot download {REPOSITORY}: {error}\n")
    try:
        inputs = tokenize(tokenizer, options.sentences)
    except ValueError as error:
        parser.exit(1, f"error: {error}\n")
    vectors = embed(tenon.compile(model), inputs)
    for likeness, sentence in sorted(zip(vectors @ vectors[0], options.sentences, strict=True))[
        ::-1
    ]:
        print(f"{likeness:5.2f}  {sentence}")


if __name__ == "__main__":
    main()
