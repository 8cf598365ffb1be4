"""The examples that download real weights."""

import contextlib
import subprocess
from pathlib import Path

import matplotlib.cbook
import numpy as np
import pytest

import tenon
from examples.pretrained import classify, embed, transcribe
from onnx_graphs import assert_same, onnx_runtime


@contextlib.contextmanager
def downloading(name):
    try:
        yield
    except OSError as error:
        pytest.skip(f"cannot download {name}: {error}")


def test_resnet_recognizes_an_admiral():
    picture = Path(matplotlib.cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    with downloading(classify.DEFAULT_MODEL):
        (labels,) = classify.classify([picture])
    assert "military uniform" in dict(labels)


@pytest.mark.parametrize("quantized", [False, True])
def test_minilm_finds_the_related_sentence(quantized):
    with downloading(embed.REPOSITORY):
        model, tokenizer = embed.download(quantized)
    module, inputs = tenon.compile(model), embed.tokenize(tokenizer, embed.SENTENCES)
    # In the quantized file, a last bit can move an activation to the next of 256 levels.
    assert_same(
        module.main(**inputs), onnx_runtime(model).run(None, inputs), 0.1 if quantized else 1e-4
    )
    vectors = embed.embed(module, inputs)
    assert np.argmax(vectors[1:] @ vectors[0]) == 1


@pytest.mark.full
def test_whisper_transcribes_synthetic_speech(tmp_path):
    sentence = "good morning, and thank you very much for coming"
    subprocess.run(["espeak-ng", "-s", "130", "-w", tmp_path / "speech.wav", sentence], check=True)
    with downloading(transcribe.DEFAULT_MODEL):
        transcriber = transcribe.Transcriber()
    (text,) = transcriber(*transcribe.read_wave(tmp_path / "speech.wav"))
    assert "thank you very much" in text.lower()
