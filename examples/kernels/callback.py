"""A kernel that calls Python: python -m examples.kernels.callback"""

import math

import tenon
from tenon import kernel as tk


@tenon.register_function("choose")
def choose(n: int, k: int) -> int:
    return math.comb(n, k)


def main() -> None:
    pascal = tk.compute((5, 5), lambda n, k: tk.call("choose", n, k, dtype=tk.Int(32)), "pascal")
    k = tk.reduce_axis(5, "k")
    sums = tk.compute((5,), lambda n: tk.trace("row", n, "sums to", tk.sum(pascal[n, k], k)))
    tk.build(tk.Schedule([], [sums]))()

    wrong = tk.compute((5,), lambda n: tk.call("choose", n - 1, 0))
    try:
        tk.build(tk.Schedule([], [wrong]))()
    except ValueError as error:  # the callee's own
        print("stopped:", error)


if __name__ == "__main__":
    main()
