"""How Tenon stands against the best peer of each row."""

import statistics
from collections.abc import Iterator
from pathlib import Path

from bench import machine
from bench.rows import BYTE_MATMUL, FP16_ROWS, GROWING_ROWS, HEADLINE_ROWS, STATIC_CONVNETS, Row
from bench.table import SUBJECT, Rounds

# The other engines are yardsticks, or are raced in their own languages.
PEERS = {
    "xla": "XLA",
    "ort": "ONNX Runtime",
    "iree": "IREE",
    "openvino": "OpenVINO",
    "torch": "PyTorch",
    "inductor": "Inductor",
    "llama_cpp": "llama.cpp",
}

# What narrow types should reach, besides the speed of the best peer.
SHARE_OF_INTEGER_PEAK = 0.85
STATIC_GAIN, STATIC_GAIN_WITH_BYTE_DOTS = 1.5, 2.5  # over Tenon's own f32


def _against_the_best(raced: dict[Row, Rounds]) -> dict[str, tuple[float, str]]:
    return {
        row.name: min((rounds.speed_up(peer), PEERS[peer]) for peer in peers)
        for row, rounds in raced.items()
        if row.mode == "call" and SUBJECT in rounds.engines
        if (peers := PEERS.keys() & rounds.engines.keys())
    }


def _growth(raced: dict[Row, Rounds]) -> Iterator[str]:
    timed = {
        row: statistics.median(rounds.engines[SUBJECT])
        for row, rounds in raced.items()
        if SUBJECT in rounds.engines
    }
    for small, large in GROWING_ROWS:
        if small in timed and large in timed and small.limit and large.limit:
            work, time = large.limit.amount / small.limit.amount, timed[large] / timed[small]
            yield f"Growth: {large.name} does {work:.1f}x the work in {time:.1f}x the time"


def _missed_targets(raced: dict[Row, Rounds]) -> Iterator[str]:
    static = STATIC_GAIN_WITH_BYTE_DOTS if machine.has_byte_dots() else STATIC_GAIN
    gains = dict.fromkeys(STATIC_CONVNETS, static) | dict.fromkeys(FP16_ROWS, 1.0)
    for row, rounds in raced.items():
        if row in gains and {SUBJECT, "tenon_f32"} <= rounds.engines.keys():
            gain = rounds.speed_up("tenon_f32")
            if gain < gains[row]:
                yield f"Short of {gains[row]}x of its own f32: {row.name}, at {gain:.2f}x"
        elif row == BYTE_MATMUL and row.limit and SUBJECT in rounds.engines:
            share = rounds.share(row.limit, rounds.engines[SUBJECT])
            if share < SHARE_OF_INTEGER_PEAK:
                yield f"Short of {SHARE_OF_INTEGER_PEAK:.0%} of peak: {row.name}, at {share:.0%}"


def print_summary(raced: dict[Row, Rounds]) -> None:
    best = _against_the_best(raced)
    lines = [
        f"Behind: {name}, at {speed_up:.2f}x of {peer}"
        for name, (speed_up, peer) in sorted(best.items(), key=lambda item: item[1])
        if speed_up < 1
    ]
    lines += _missed_targets(raced)
    if best.keys() >= set(HEADLINE_ROWS):
        mean = statistics.geometric_mean(best[name][0] for name in HEADLINE_ROWS)
        lines.append(
            f"Geometric mean against the best peers, of {'; '.join(HEADLINE_ROWS)}: {mean:.2f}x"
        )
    if compiled := [
        best[row.name][0] for row in raced if row.workload == "pytorch" and row.name in best
    ]:
        mean = statistics.geometric_mean(compiled)
        lines.append(f"Geometric mean of torch.compile against the best peers: {mean:.2f}x")
    lines += _growth(raced)
    for row, rounds in raced.items():
        reasons = (" ".join(why.split())[:300] for why in rounds.unable.values())
        lines += [f"Not raced: {row.name}, in {reason}" for reason in reasons]
    print("", *lines, sep="\n")


def draw(raced: dict[Row, Rounds], path: Path) -> None:
    from matplotlib import rc_context  # only when it is wanted: it takes a while
    from matplotlib.figure import Figure

    best = _against_the_best(raced)
    figure = Figure(figsize=(8, 1 + 0.22 * len(best)), layout="constrained")
    axes = figure.subplots()
    for place, (speed_up, peer) in enumerate(best.values()):
        axes.barh(place, speed_up - 1, left=1, color="#2a72c8" if speed_up >= 1 else "#c8442a")
        axes.text(1.02 * max(1, speed_up), place, f"{speed_up:.2f}x {peer}", va="center", size=8)
    axes.set_xscale("log")
    axes.set_xticks([0.5, 1, 2, 4], ["0.5x", "1x", "2x", "4x"])
    axes.set_yticks(range(len(best)), list(best), size=9)
    axes.set(ylim=(len(best), -1), xlabel="Tenon's speed-up over the fastest peer")
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tenon"}):
        figure.savefig(path, metadata={"Date": None})
