"""Races Tenon against its peers, and prints one table.

Each engine has its own process. They take turns, with a probe of the machine, for a number of
rounds, so that drift in the machine's speed falls on all alike. A speed-up is the median over the
rounds of the peer's time divided by Tenon's. A share is the time that the probe's rate allows,
divided by the time taken.
"""

import argparse
import contextlib
import itertools
import os
import pkgutil
import re
import sys
from pathlib import Path

import numpy as np

from bench import engines, machine, summary, table
from bench.record import Record
from bench.reports import REPORTS
from bench.rows import ROWS, Row
from bench.worker import EngineError, Worker

ENGINES = [module.name for module in pkgutil.iter_modules(engines.__path__)]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description=__doc__,
        epilog="rows:\n  " + "\n  ".join([row.name for row in ROWS] + [r.name for r in REPORTS]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--rows", type=re.compile, default="", help="a regular expression")
    parser.add_argument("--rounds", type=int, default=15, help="default: %(default)s")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--threads", type=int, default=machine.threads(), help="default: all")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the speed-ups")
    parser.add_argument(
        "--record", type=Path, metavar="FILE.json", help="keep the rounds; rows in it are not raced"
    )
    options = parser.parse_args()
    options.reports = [
        report
        for report in REPORTS
        if options.rows.search(report.name)
        and (report.is_default or options.rows.pattern == report.name)
    ]
    options.rows = [row for row in ROWS if options.rows.search(row.name)]
    if not options.rows and not options.reports:
        parser.error("--rows matches nothing; --help lists the rows")
    if options.rounds < 1 or not 1 <= options.threads <= machine.threads():
        parser.error(f"--rounds must be positive, and --threads from 1 to {machine.threads()}")
    options.conditions = (
        f"{machine.processor()}, {options.threads} threads, {options.rounds} rounds"
    )
    try:
        options.record = Record(options.record, options.conditions)
    except (OSError, ValueError, LookupError, TypeError) as error:
        parser.error(f"cannot go on with {options.record}: {error}")
    return options


def check_agreement(results: dict[str, list[np.ndarray]], row: Row) -> None:
    for (first, expected), (name, arrays) in itertools.combinations(results.items(), 2):
        for i, (a, b) in enumerate(zip(arrays, expected, strict=False)):  # state may be left out
            if a.shape != b.shape:
                raise EngineError(f"{name} and {first} differ in the shape of result {i}")
            if row.workload.startswith("llm_"):  # logits, whose mean means nothing
                a, b = a - a.mean(), b - b.mean()
            error, size = np.linalg.norm(a - b), np.linalg.norm(b)
            if not error <= row.tolerance * size:
                raise EngineError(f"{name} and {first} differ in result {i}: {error} of {size}")


def race(row: Row, workers: list[Worker], round_count: int) -> table.Rounds:
    if row.peers is not None:
        workers = [worker for worker in workers if worker.engine in (table.SUBJECT, *row.peers)]
    results, unable = {}, {}
    for worker in workers:
        try:
            if (arrays := worker.prepare(row)) is not None:
                results[worker.engine] = arrays
        except EngineError as error:
            if worker.engine == table.SUBJECT:
                raise
            unable[worker.engine] = str(error)
    check_agreement(results, row)
    workers = [worker for worker in workers if worker.engine in results]

    probe = machine.Probe(row.limit) if row.limit else None
    rounds = table.Rounds({worker.engine: [] for worker in workers}, unable)
    for _ in range(1 if row.measures_itself else round_count):
        if probe:
            rounds.rates.append(probe.rate())
        for worker in workers:
            rounds.engines[worker.engine].append(worker.measure())
        workers.reverse()
    return rounds


def main() -> int:
    options = parse_arguments()
    # Every engine takes its thread count from the affinity mask, which the workers inherit.
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: options.threads])
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they pin a BLAS to old kernels
        os.environ.pop(name, None)
    os.environ["TENON_CACHE_MEGABYTES"] = "0"  # or compiling would be timed only once
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "1"  # they would break up the table

    failures = []
    raced: dict[Row, table.Rounds] = {}
    with contextlib.ExitStack() as stack:
        workers = [stack.enter_context(contextlib.closing(Worker(e))) for e in options.engines]
        print(f"{options.conditions}\n")
        if options.rows:
            table.print_header()
        for row in options.rows:
            try:
                if row.name not in options.record.rows:
                    options.record.add(row.name, race(row, workers, options.rounds))
                raced[row] = options.record.rows[row.name]
                table.print_row(row, raced[row])
            except EngineError as error:
                table.print_failure(row)
                failures.append(f"{row.name}: {error}")
            for worker in workers:
                worker.close_if_large()
    summary.print_summary(raced)
    if options.chart:
        summary.draw(raced, options.chart)
    if options.reports:
        table.print_figures(figure for report in options.reports for figure in report.measure())
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
