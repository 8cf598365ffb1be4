"""The general ops, against eager PyTorch."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.nn import functional


def right_calls(*options):
    """The sweep has a process of its own, since PyTorch's test library changes global settings."""
    command = [sys.executable, Path(__file__).with_name("aten_report.py"), *options]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    return sum(map(int, re.findall(r"(\d+) right", run.stdout)))


def test_some_of_pytorchs_samples_give_eagers_results():
    assert right_calls("--passes", "f32", "i64", "c64", "gradients", "--every", "67") > 100


@pytest.mark.full
def test_all_of_pytorchs_samples_give_eagers_results_and_reach_every_op():
    assert right_calls() > 50_000


@pytest.mark.filterwarnings("error:.*runs in PyTorch")
def test_one_module_serves_other_sizes_and_numbers():
    def function(x, n, s):
        slices = x[:n], x[n:], x[-n:], x[1:-1:2], x[n - 2], x[-100:]
        moved = x.roll(n, 0), x.tril(n - 3), x.repeat(n, 2), x.topk(n - 1, 0).values
        padded = functional.pad(x, (n, 1), value=s), functional.pad(x, (n, 1), "reflect")
        numbers = x.add(x, alpha=s), x.clamp(max=s), x > s, x.long() // n, torch.arange(1, n) * s
        found = torch.searchsorted(x[0].sort().values, x)
        return [y + 1 for y in (*slices, *moved, *padded, *numbers, found)]

    torch.manual_seed(0)
    torch.compiler.reset()
    run = torch.compile(function, backend="tenon", dynamic=True, options={"backend": "portable"})
    for i, (shape, n) in enumerate([((7, 8), 4), ((9, 17), 5), ((12, 10), 6)]):
        x = torch.randn(shape) * 5
        with torch.compiler.set_stance("fail_on_recompile" if i else "default"):
            torch.testing.assert_close(run(x, n, 0.25), function(x, n, 0.25))
