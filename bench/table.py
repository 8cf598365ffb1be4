"""Measurements as a Markdown table, printed a row at a time."""

import dataclasses
import statistics
from collections.abc import Iterable

from bench.rows import GPT2_WEIGHT_BYTES, Limit, Row

SUBJECT = "tenon"
COLUMNS = {
    "Workload": 30,
    "Tenon": 9,
    "Share": 5,
    "Peer": 18,
    "Share ": 6,
    "Speed-up (range)": 19,
    "Limit": 22,
}
UNITS = {
    "fma": "GFLOP/s FMA",
    "int8": "GOP/s int8",
    "bf16": "GFLOP/s bf16",
    "read": "GB/s read",
    "copy": "GB/s copy",
}


@dataclasses.dataclass
class Rounds:
    """A figure for each round: of each engine, and of the probe."""

    engines: dict[str, list[float]]
    unable: dict[str, str]  # the peers that failed, and why
    rates: list[float] = dataclasses.field(default_factory=list)

    def speed_up(self, peer: str) -> float:
        return statistics.median(_ratios(self.engines[peer], self.engines[SUBJECT]))

    def share(self, limit: Limit, times: list[float]) -> float:
        return statistics.median(_ratios([limit.amount / rate for rate in self.rates], times))


def print_header() -> None:
    _print_cells(*COLUMNS)
    _print_cells(*("-" * width for width in COLUMNS.values()))


def print_failure(row: Row) -> None:
    _print_cells(row.name, "failed")


def print_row(row: Row, rounds: Rounds) -> None:
    ours = rounds.engines.get(SUBJECT)
    if row.mode == "memory":
        peaks = {name: f"{max(peaks) / 1e6:.0f} MB" for name, peaks in rounds.engines.items()}
        own = peaks.pop(SUBJECT, "")
        ratio = (
            f"{max(ours) / GPT2_WEIGHT_BYTES:.3f}x the weights" if ours and not row.peers else ""
        )
        _print_cells(row.name, own, "", ", ".join(map(" ".join, peaks.items())), "", "", ratio)
        return

    def share(times: list[float] | None) -> str:
        if not times or row.limit is None:
            return ""
        return f"{rounds.share(row.limit, times):.0%}"

    limit = ""
    if row.limit is not None:
        limit = f"{statistics.median(rounds.rates) / 1e9:.1f} {UNITS[row.limit.probe]}"
    lead = [row.name, _duration(ours) if ours else "", share(ours)]
    peers = {name: times for name, times in rounds.engines.items() if name != SUBJECT}
    if ours and not peers:
        _print_cells(*lead, "", "", "", limit)
    for name, times in peers.items():
        speed_up = _summary(_ratios(times, ours)) if ours else ""
        _print_cells(*lead, f"{name} {_duration(times)}", share(times), speed_up, limit)
        lead = ["", "", ""]
    for name in rounds.unable:
        _print_cells("", "", "", f"{name} cannot")


def print_figures(figures: Iterable[tuple[str, str]]) -> None:
    print(f"\n| {'Figure':40} | Value |\n| {'-' * 40} | ----- |")
    for name, value in figures:
        print(f"| {name:40} | {value} |", flush=True)


def _ratios(numerators: list[float], denominators: list[float]) -> list[float]:
    return [above / below for above, below in zip(numerators, denominators, strict=True)]


def _summary(ratios: list[float]) -> str:
    return f"{statistics.median(ratios):.2f}x ({min(ratios):.2f}-{max(ratios):.2f})"


def _duration(times: list[float]) -> str:
    seconds = statistics.median(times)
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    value = seconds * scale
    return f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f} {unit}"


def _print_cells(*cells: str) -> None:
    padded = [*cells, *[""] * (len(COLUMNS) - len(cells))]
    aligned = (cell.ljust(width) for cell, width in zip(padded, COLUMNS.values(), strict=True))
    print(f"| {' | '.join(aligned)} |", flush=True)
