"""Small versions of well-known models, from both of PyTorch's exporters."""

import re

import pytest

from bench import architectures
from onnx_graphs import check

# name: the attention kernels that it should come to
MODELS = {"gpt2": 2, "llama": 2, "bert": 2, "vit": 2, "resnet": 0, "mobilenet": 0, "whisper": 6}


@pytest.mark.sampled(5)
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("exporter", ["dynamo", "torchscript"])
def test_it_matches_onnx_runtime_at_any_batch_and_length(name, exporter, tmp_path):
    attentions = MODELS[name]
    if (name, exporter) == ("whisper", "torchscript"):  # which cannot export the decoder's mask
        name, attentions = "whisper_encoder", 2
    architecture = architectures.build(name, small=True)
    architecture.export(tmp_path / "model.onnx", exporter)
    feeds = [
        {key: x.numpy() for key, x in architecture.make_inputs(batch, length).items()}
        for batch, length in [(1, 1), (3, 19), (2, 7), (1, 40)]
    ]
    graph = check(tmp_path / "model.onnx", feeds, tolerance=1e-4)

    assert len(re.findall(r"= attention ", graph)) == attentions
    # No GELU has a kernel of its own, and every norm is one kernel.
    kernels = graph.split("= fusion ")[1:]
    assert all(
        re.search("= (dot|reduce) ", each) for each in kernels if re.search("= (erf|tanh) ", each)
    )
    assert all("= reduce " in kernel for kernel in kernels if re.search("= r?sqrt ", kernel))
