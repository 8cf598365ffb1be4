"""Old files: every op and attribute that ONNX Runtime has a kernel for, and ONNX's own samples."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnx.backend.test
import pytest
from onnx import numpy_helper

import tenon
from onnx_cases import RUNTIME_VERSIONS, SCHEMAS
from onnx_graphs import Graph, onnx_runtime

DATA = Path(onnx.backend.test.__file__).parent / "data"

# What works on strings, or copies between devices.
LACKING = """MemcpyFromHost MemcpyToHost RegexFullMatch StringConcat StringNormalizer StringSplit
    TfIdfVectorizer.pool_strings""".split()


def test_each_version_of_each_op_has_all_of_its_attributes():
    g = Graph()
    for op, version in sorted(RUNTIME_VERSIONS):
        result = g.op(op, **dict.fromkeys(SCHEMAS[op][version].attributes, 0))
    with pytest.raises(tenon.Error, match="ops that Tenon does not support") as refusal:
        tenon.compile(g.model(result))
    lacking = re.findall(r"^  (.*?), in the node", str(refusal.value), re.MULTILINE)
    assert {what.replace(" with the attribute ", ".") for what in lacking} <= set(LACKING)


def samples():
    folders = [
        f
        for kind in ("pytorch-converted", "pytorch-operator", "simple")
        for f in (DATA / kind).iterdir()
    ]
    return sorted(f for f in folders if not re.search("gradient|strnorm", f.name))


@pytest.mark.sampled(20)
@pytest.mark.parametrize("folder", samples(), ids=lambda folder: folder.name)
def test_a_sample_gives_its_recorded_results(folder):
    def tensors(pattern):
        files = sorted((folder / "test_data_set_0").glob(pattern))
        return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]

    found = tenon.onnx_backend.prepare(onnx.load(folder / "model.onnx")).run(tensors("input_*"))
    for ours, theirs in zip(found, tensors("output_*"), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-6, strict=True)


@pytest.mark.full
@pytest.mark.parametrize("file", sorted(DATA.glob("light/*.onnx")), ids=lambda file: file.stem)
def test_a_network_of_the_model_zoo_runs(file):
    session = onnx_runtime(str(file))
    feeds = {port.name: np.ones(port.shape, np.float32) for port in session.get_inputs()}
    [expected] = session.run(None, feeds)
    np.testing.assert_allclose(tenon.compile(file).main(**feeds), expected, rtol=2e-3)
