"""Writes the ONNX models in this folder."""

from pathlib import Path

import onnx

HEADER = '<ir_version: 9, opset_import: ["" : 18]>'
MODELS = {
    "layers": """
        layers (float[N, 2, 6, 6] image, float[3, 2, 3, 3] kernel, bool flag)
            => (float[N, 2] best, int64[N, 2] places) {
          features = Conv <pads = [1, 1, 1, 1]> (image, kernel)
          pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (features)
          flat = Flatten (pooled)
          scores = If (flag) <
            then_branch = yes () => (float[N, 27] a) { a = Softmax (flat) },
            else_branch = no () => (float[N, 27] b) { b = Erf (flat) }>
          two = Constant <value = int64[1] {2}> ()
          best, places = TopK (scores, two)
        }""",
    "stages": """
        stages (float[N, 4] table, int64[M] rows) => (int64[2, K] places) {
          taken = Gather (table, rows)
          places = NonZero (taken)
        }""",
}

for name, text in MODELS.items():
    onnx.save(onnx.parser.parse_model(HEADER + text), Path(__file__).with_name(f"{name}.onnx"))
