"""ONNX models of narrow types, as ONNX Runtime's tools write them. Each is made once, and kept."""

import subprocess
import sys
import types
from pathlib import Path
from typing import Any

import numpy as np

from bench import onnx_models

NIBBLES_IN_BLOCK = 32


def find(name: str, form: str) -> Path:
    """`name` is a model of onnx_models.py, or the size of a product's matrix, as in "768x3072"."""
    path = _path(name, form)
    if not path.exists():
        # In a process of its own, so that no engine shares its own with ONNX Runtime.
        subprocess.run(
            [sys.executable, "-m", __name__, name, form], check=True, capture_output=True
        )
    return path


def _path(name: str, form: str) -> Path:
    return onnx_models.FOLDER / f"{name}.{form.replace(' ', '_')}.onnx"


def _product(form: str, depth: int, columns: int) -> Any:
    import onnx.parser

    random = np.random.default_rng(0)
    x, y, weights = "float", "float", dict[str, np.ndarray]()
    if form == "int8":
        # Of 7 bits, since the peers' sums of two products saturate where there is no VNNI.
        weights["w"] = random.integers(-64, 64, (depth, columns), np.int8)
        x, y, body = "uint8", "int32", "y = MatMulInteger(x, w)"
    elif form in ("f32", "fp16"):
        matrix = random.standard_normal((depth, columns), np.float32)
        weights["w"] = matrix.astype(np.float16 if form == "fp16" else np.float32)
        body = "wide = Cast<to = 1>(w) y = MatMul(x, wide)"
    else:
        blocks = columns, depth // NIBBLES_IN_BLOCK
        weights["w"] = random.integers(0, 256, (*blocks, NIBBLES_IN_BLOCK // 2), np.uint8)
        weights["scales"] = random.random(blocks, np.float32)
        body = f"""y = com.microsoft.MatMulNBits<K = {depth}, N = {columns}, bits = 4,
            block_size = {NIBBLES_IN_BLOCK}, accuracy_level = {form.removeprefix("nbits level ")}
            >(x, w, scales)"""
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        product ({x}[rows, {depth}] x) => ({y}[rows, {columns}] y) {{ {body} }}""")
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


def _write(name: str, form: str, path: Path) -> None:
    import onnx
    from onnxruntime import quantization
    from onnxruntime.transformers.float16 import convert_float_to_float16

    if name[0].isdigit():
        onnx.save(_product(form, *map(int, name.split("x"))), path)
        return
    source, inputs = onnx_models.find(name)
    model = onnx.load(source)
    del model.graph.value_info[:]  # the tools infer their own, and refuse any that differ
    settings = {"per_channel": True, "reduce_range": True}  # 7 bits, as for the product
    if form == "fp16":
        onnx.save(convert_float_to_float16(model, keep_io_types=True), path)
    elif form == "dynamic":
        quantization.quantize_dynamic(model, path, **settings)
    else:
        samples = iter([inputs])
        reader = types.SimpleNamespace(get_next=lambda: next(samples, None))
        layout = quantization.QuantFormat[{"qdq": "QDQ", "qoperator": "QOperator"}[form]]
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            model, path, reader, layout, activation_type=unsigned, **settings
        )


if __name__ == "__main__":
    onnx_models.FOLDER.mkdir(parents=True, exist_ok=True)
    _write(sys.argv[1], sys.argv[2], _path(sys.argv[1], sys.argv[2]))
