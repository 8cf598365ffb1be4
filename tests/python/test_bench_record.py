"""A benchmark that was interrupted goes on from its record, but only under the same conditions."""

import pytest

from bench.record import Record
from bench.table import Rounds

ROUNDS = Rounds({"tenon": [1.0, 2.0], "xla": [3.0, 4.0]}, {"iree": "refused"}, [5.0, 6.0])


def test_rows_outlast_the_run(tmp_path):
    Record(tmp_path / "rounds.json", "2 threads").add("matmul", ROUNDS)
    assert Record(tmp_path / "rounds.json", "2 threads").rows == {"matmul": ROUNDS}


def test_rows_of_other_conditions_are_neither_mixed_in_nor_lost(tmp_path):
    Record(tmp_path / "rounds.json", "2 threads").add("matmul", ROUNDS)
    with pytest.raises(ValueError, match="of 2 threads, and this is 4 threads"):
        Record(tmp_path / "rounds.json", "4 threads")
    assert Record(tmp_path / "rounds.json", "2 threads").rows == {"matmul": ROUNDS}
