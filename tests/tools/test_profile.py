import html.parser
import itertools
import json
import platform
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import onnx.parser
import pytest
from commands import save_weights, tenon, write
from jax import lax
from toolbox import LAYER

from narrow_products import byte_convolution, coded_product, extreme_bytes

W = np.ones((64, 48), np.float32)


def profile(*arguments):
    """The rows of the table, by the names of their columns."""
    lines = tenon("profile", *arguments, "--seconds=0").succeeds().split("\n\n")[1].splitlines()
    headings, *rows = (re.split(r"\s{2,}", line.strip()) for line in lines)
    return [dict(zip(headings, row, strict=True)) for row in rows]


def work(row):
    """The operations and the bytes that its rates stand for."""
    amount, unit = row["Time"].split()
    seconds = float(amount) * {"us": 1e-6, "ms": 1e-3, "s": 1}[unit]
    return float(row["GFLOP/s"]) * 1e9 * seconds, float(row["GB/s"]) * 1e9 * seconds


def exported(function, *shapes):
    likes = [jax.ShapeDtypeStruct(jax.export.symbolic_shape(s), np.float32) for s in shapes]
    return write("p.mlir", jax.export.export(jax.jit(function))(*likes).mlir_module())


def events(phase):
    return [e for e in json.loads(Path("t.json").read_text())["traceEvents"] if e["ph"] == phase]


@pytest.mark.parametrize("backend", ["native", "portable"])
def test_a_kernel_has_its_place_and_its_work(backend):
    flags = ["--input=256x256xf32=1", "--expect=256x256xf32=1", "--backend", backend]
    (row,) = profile(write("p.mlir", LAYER), *flags)
    assert (row["Source"], row["Result"], row["Launches"]) == ("p.mlir:2:8", "256x256xf32", "1")
    assert row["Kernel"].startswith("matmul")
    assert work(row)[0] == pytest.approx(
        2 * 256**3, abs=0.06 * 2 * 256**3 / float(row["GFLOP/s"]), rel=0.02
    )
    assert float(row["Of limit"].rstrip("%")) > 0


needs_avx2 = pytest.mark.skipif(
    platform.machine() != "x86_64" or "avx2" not in Path("/proc/cpuinfo").read_text(),
    reason="it names the instructions of AVX2",
)


def product_on_avx2(model, *flags):
    rows = profile(write("m.onnx", model.SerializeToString()), "--max-isa=avx2", *flags)
    (row,) = (row for row in rows if row["Kernel"].startswith("matmul"))
    return row


@needs_avx2
@pytest.mark.parametrize(
    ("bits", "level", "rows", "peak"),
    [(4, 4, 64, "pmaddubsw"), (4, 4, 1, "pmaddubsw"), (8, 4, 64, "pmaddwd"), (4, 0, 64, "f32")],
)
def test_a_kernel_is_judged_by_the_peak_of_its_own_arithmetic(bits, level, rows, peak):
    model, _ = coded_product(256, 256, bits, 32, level)
    flags = f"--input={rows}x256xf32=1", "--html=p.html", "--trace=t.json"
    assert product_on_avx2(model, *flags)["Peak"] == peak
    assert peak in {event["args"]["peak"] for event in events("X")}
    text = Page(Path("p.html").read_text()).text
    assert re.findall(r"\d+ with (\w+)", text) == [peak] * (peak != "f32")


@needs_avx2
def test_winograd_in_integers_counts_a_quarter_of_the_products():
    model = byte_convolution(
        np.zeros((1, 128, 28, 28), np.uint8), extreme_bytes(np.int8, 128, 128, 3, 3), 1, 1
    )
    row = product_on_avx2(model, "--input=1x128x28x28xui8=1")
    assert row["Peak"] == "pmaddwd"
    assert work(row)[0] == pytest.approx(2 * 9 * 128**2 * 28**2 / 4, rel=0.05)


def test_symbolic_sizes_take_the_inputs_values_and_jax_gives_its_line():
    program = exported(lambda x, w: x @ w, "n, 64", "64, 48")
    (row,) = profile(program, "--params", save_weights({"w": W}), "--input=1000x64xf32")
    assert row["Result"] == "1000x48xf32"
    assert "test_profile.py:" in row["Source"]


def test_each_launch_in_a_loop_is_counted_and_traced():
    def iterate(x):
        return lax.fori_loop(0, 7, lambda _, y: jnp.tanh(y @ y), x)

    rows = profile(exported(iterate, "64, 64"), "--input=64x64xf32", "--trace=t.json")
    assert [row["Launches"] for row in rows if "matmul" in row["Kernel"]] == ["7"]
    spans = events("X")
    assert len(spans) == sum(int(row["Launches"]) for row in rows)
    for first, second in itertools.pairwise(spans):
        assert first["ts"] + first["dur"] <= second["ts"] + 1e-6


def test_a_loop_of_tiny_kernels_is_timed_whole():
    program = exported(lambda xs: lax.scan(lambda s, x: (s / 2 + x, None), xs[0], xs)[0], "9999, 4")
    (loop,) = (row for row in profile(program, "--input=9999x4xf32") if row["Kernel"] == "loop")
    assert (loop["Launches"], loop["GFLOP/s"]) == ("1", "-")


def test_the_arena_holds_each_tensor_from_its_making_to_its_last_use():
    def chain(x):
        first = x @ x
        return (first @ x) @ x @ first @ x

    profile(exported(chain, "64, 64"), "--input=64x64xf32", "--trace=t.json")
    assert [event["args"]["bytes"] / (4 * 64 * 64) for event in events("C")] == [1, 2, 3, 3, 1]


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize(
    "name", ["</title><script>alert(1)</script>", "\"'><img src=x onerror=1>&lt;{}", "a\x1b[2Jb"]
)
def test_names_from_a_model_stay_text(name):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g (float[64, 64] x) => (float[64, 64] z) { y = MatMul(x, x) z = MatMul(y, x) }""")
    for number, node in enumerate(model.graph.node):
        node.name = f"{name}{number}"
    program = write("m.onnx", model.SerializeToString())
    rows = profile(program, "--input=64x64xf32", "--html=p.html", "--trace=t.json")
    assert name.replace("\x1b", "?") in rows[0]["Source"]
    assert name in events("X")[0]["args"]["source"]
    page = Page(Path("p.html").read_text())
    assert name in page.text
    assert {"svg", "circle", "path", "table"} <= page.tags
    assert not {"script", "img", "link"} & page.tags
    assert not {"src", "href", "onerror"} & page.attributes


def test_a_size_that_depends_on_data_is_shown_as_unknown():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g (float[n] x) => (int64[1, m] z) { y = NonZero(x) z = Neg(y) }""")
    rows = profile(write("m.onnx", model.SerializeToString()), "--input=900xf32=1", "--html=p.html")
    assert any("?" in row["Result"] for row in rows)
    assert "nan" not in Path("p.html").read_text()


def test_a_program_with_no_kernel_has_an_empty_table():
    assert profile(write("p.mlir", "func.func @main() { return }"), "--html=p.html") == []


def test_what_cannot_be_profiled_is_refused(ledger):
    program = write("p.mlir", LAYER)
    tenon("profile", ledger).fails("compiled module", "expected a program")
    tenon("profile", program, "--backend=reference").fails("no kernels", status=2)
    tenon("profile", program, "--html=p.mlir").fails("overwrite", status=2)
    tenon("profile", program, "--input=2xf32", "--html=p.html").fails("256")
    assert not Path("p.html").exists()
