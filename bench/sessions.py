"""Times `InferenceSession.run` against ONNX Runtime's: the cost of a call, and tree ensembles.

python -m bench.sessions [THREADS]

It needs scikit-learn, skl2onnx, onnxmltools, xgboost and lightgbm.
"""

import sys
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx.parser
import onnxruntime

import tenon

SECONDS_FOR_A_FIGURE = 0.15
SAMPLE_COUNTS = 1, 100, 5000

Feed = dict[str, np.ndarray]


def sums() -> Iterator[tuple[str, Any, list[Feed]]]:
    for count in (1, 60):
        names = [f"past.{k}" for k in range(count)]
        quoted = [f'"{name}"' for name in names]
        inputs = ", ".join(f"float[n, 4] {name}" for name in quoted)
        model = onnx.parser.parse_model(
            f'<ir_version: 10, opset_import: ["": 18]> g ({inputs}) => (float[n, 4] y)'
            f"{{ y = Sum({', '.join(quoted)}) }}"
        )
        yield f"A sum of {count}", model, [dict.fromkeys(names, np.ones((1, 4), np.float32))]


def ensembles() -> Iterator[tuple[str, Any, list[Feed]]]:
    import lightgbm
    import onnxmltools
    import skl2onnx
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType
    from sklearn import datasets, ensemble

    x, y = datasets.make_classification(8000, 30, n_informative=20, n_classes=5, random_state=0)
    x = x.astype(np.float32)
    real = x[:, 0] * x[:, 1] + y
    feeds = [{"X": x[:count]} for count in SAMPLE_COUNTS]
    types = [("X", FloatTensorType([None, 30]))]

    forest = ensemble.RandomForestClassifier(100, random_state=0).fit(x, y)
    yield "Random forest", skl2onnx.to_onnx(forest, x[:1], options={"zipmap": False}), feeds
    forest = ensemble.RandomForestRegressor(50, max_features=3, random_state=0).fit(x, real)
    yield "Random forest, regression", skl2onnx.to_onnx(forest, x[:1]), feeds
    boosted = xgboost.XGBClassifier(n_estimators=500, max_bin=32).fit(x, y % 2)
    yield "XGBoost", onnxmltools.convert_xgboost(boosted, initial_types=types), feeds
    boosted = lightgbm.LGBMRegressor(n_estimators=300, max_bin=32, verbose=-1).fit(x, real)
    yield "LightGBM", onnxmltools.convert_lightgbm(boosted, initial_types=types), feeds


def microseconds(session: Any, feed: Feed) -> float:
    """The least, over batches of calls that take a millisecond or more."""
    best, calls, end = float("inf"), 1, time.perf_counter() + SECONDS_FOR_A_FIGURE
    while (start := time.perf_counter()) < end:
        for _ in range(calls):
            session.run(None, feed)
        best = min(best, (time.perf_counter() - start) / calls)
        calls = 1 + int(1e-3 / best)
    return best * 1e6


def figures(runtime: Any, model: bytes, feeds: list[Feed], threads: int) -> list[float]:
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = runtime.InferenceSession(model, options)
    return [microseconds(session, feed) for feed in feeds]


def main(threads: int = 0) -> None:
    for name, model, feeds in [*sums(), *ensembles()]:
        ours, theirs = (
            figures(runtime, model.SerializeToString(), feeds, threads)
            for runtime in (tenon, onnxruntime)
        )
        cells = (f"{a:,.1f} µs, {b / a:.1f}x" for a, b in zip(ours, theirs, strict=True))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
