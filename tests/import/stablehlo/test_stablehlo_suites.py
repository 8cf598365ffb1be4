"""StableHLO's own test files among the outside cases, through `tenon check` and `tenon verify`."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = os.environ.get("TENON_CASES")
STRIDE = 3  # `make test` runs every nth file on each back end
BACKENDS = {"native": "--guard", "portable": "--backend=portable"}
HANG_SECONDS = 600

# A valid part may be refused only for one of these, which the message has to name.
NOT_OFFERED = re.compile(
    r"unknown op (?!stablehlo\.)|unknown op stablehlo\.(\w*einsum|torch_index_select)"
    r"|the type .* is not supported|custom_call @\S+ is not a target|.* synchronous collectives"
)

pytestmark = pytest.mark.skipif(not ROOT, reason="no outside cases: use make test CASES=DIR")


def files(pattern):
    return sorted(Path(ROOT).glob(pattern)) if ROOT else []


def run(*command):
    return subprocess.run(command, capture_output=True, errors="replace", timeout=HANG_SECONDS)


def check_files():
    for i, path in enumerate(files("spec/*.mlir") + files("quantized/*.mlir")):
        for j, backend in enumerate(BACKENDS):
            marks = [pytest.mark.full] if (i + j) % STRIDE else []
            name = f"{path.parent.name}/{path.stem}-{backend}"
            yield pytest.param(path, backend, id=name, marks=marks)


@pytest.mark.parametrize(("path", "backend"), list(check_files()))
def test_every_check_holds(path, backend, build):
    process = run(build / "tenon", "check", path, BACKENDS[backend])
    assert process.returncode == 0, process.stderr


def parts(path):
    """Yields the range of line numbers and the text of each part."""
    first = 1
    for text in re.split(r"(?m)^(?=\s*// -----\s*$)", path.read_text()):
        end = first + text.count("\n")
        yield range(first, end), text
        first = end


def marked_lines(lines, text):
    """Yields each line from a mark to its target, since that may be within an op of many lines."""
    pattern = re.compile(r"expected-error(?:-re)?\s*(?:@\s*([-+]\d+|below))?")
    for number, line in zip(lines, text.splitlines(), strict=False):
        if mark := pattern.search(line):
            target = number + (1 if mark[1] == "below" else int(mark[1] or 0))
            yield from range(min(number + 1, target), target + 1)


def misjudged(lines, text, errors):
    marks = list(marked_lines(lines, text))
    found = [(line, message) for line, message in errors if line in lines]
    if not found:
        return f"accepted the fault on line {marks[-1]}" if marks else None
    [(line, message)] = found
    if line in marks or NOT_OFFERED.match(message):
        return None
    return f"line {line}: {message}; expected {f'line {marks[-1]}' if marks else 'no error'}"


@pytest.mark.parametrize("path", files("verifier/*.mlir"), ids=lambda path: path.stem)
def test_each_part_is_accepted_or_refused_at_its_mark(path, build):
    process = run(build / "tenon", "verify", path)
    assert process.returncode == 1, process.stderr
    errors = [(int(n), m) for n, m in re.findall(r":(\d+):\d+: error: (.*)", process.stderr)]
    problems = [misjudged(lines, text, errors) for lines, text in parts(path)]
    assert not any(problems), "\n".join(filter(None, problems))
