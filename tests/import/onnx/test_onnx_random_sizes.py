"""Random models whose sizes are all open, called at sizes of 0 to 3, against ONNX Runtime."""

import random

import numpy as np
import pytest
from onnx import TensorProto, helper

import tenon
from onnx_graphs import Graph, assert_same, ints, noise, onnx_runtime


class RandomModel:
    """Every value that it hands on is a matrix."""

    def __init__(self, seed):
        self.random, self.graphs = random.Random(seed), 0
        g = self.new_graph()
        names = [self.random.choices("abcd", k=2) for _ in range(3)]
        values = [g.input(f"x{i}", noise(1, 1), shape) for i, shape in enumerate(names)]
        self.model = g.model(self.grow(g, values, depth=0))

    def new_graph(self):
        self.graphs += 1
        return Graph(prefix=f"g{self.graphs}_")

    def grow(self, g, values, depth):
        """Each step takes the result of the one before, so that none is dead."""
        x = values[-1]
        for _ in range(self.random.randint(1, 3)):
            steps = [self.broadcast, self.concat, self.compress, self.squeeze, self.reshape]
            steps += [self.branch, self.loop] if depth < 2 else []
            x = self.random.choice(steps)(g, x, self.random.choice(values), [*values, x], depth)
        return x

    def broadcast(self, g, x, y, *_):
        if self.random.random() < 0.3:
            return g.op("Expand", x, g.op("Shape", y))
        return g.op("Sub", x, y)

    def concat(self, g, x, *_):
        return g.op("Concat", x, g.op("Cos", x), axis=self.random.randrange(2))

    def compress(self, g, x, *_):
        sums = g.op("ReduceSum", x, ints(1), keepdims=0)
        return g.op("Compress", x, g.op("Greater", sums, np.float32(0.01)), axis=0)

    def squeeze(self, g, x, *_):
        return g.op("Mul", g.op("Squeeze", x), np.ones((1, 1), np.float32))

    def reshape(self, g, x, *_):
        return g.op("Reshape", x, g.op("Gather", g.op("Shape", x), ints(1, 0)))

    def branch(self, g, x, y, values, depth):
        if self.random.random() < 0.5:
            condition = g.op("Greater", g.op("ReduceSum", y, keepdims=0), np.float32(0.01))
        else:
            condition = g.op("Equal", g.op("Size", y), np.int64(self.random.randrange(3)))
        sides = [self.new_graph(), self.new_graph()]
        yes, no = (side.graph(self.grow(side, values, depth + 1)) for side in sides)
        return g.op("If", condition, then_branch=yes, else_branch=no)

    def loop(self, g, x, y, values, depth):
        body = self.new_graph()
        body.input(body.prefix + "i", np.array(0))
        going = body.input(body.prefix + "going", np.array(True))
        state = body.prefix + "state"
        body.inputs.append(helper.make_tensor_value_info(state, TensorProto.FLOAT, [None, None]))
        step = body.graph(body.op("Identity", going), self.grow(body, [*values, state], depth + 1))
        count = g.op("Min", g.op("Size", y), np.int64(2))
        return g.op("Loop", count, np.array(True), x, body=step)

    def feed(self):
        usual = self.random.randint(1, 3)
        shapes = [self.random.choices([usual, 1, 0, 2], [12, 5, 1, 1], k=2) for _ in range(3)]
        return {f"x{i}": noise(*shape, seed=i) for i, shape in enumerate(shapes)}


@pytest.mark.sampled(37)
@pytest.mark.parametrize("seed", range(400))
def test_a_call_that_onnx_runtime_takes_gives_its_results(seed):
    case = RandomModel(seed)
    session, module = onnx_runtime(case.model), tenon.compile(case.model, backend="portable")
    for _ in range(8):
        feed = case.feed()
        try:
            expected = session.run(None, feed)
        except Exception:
            with pytest.raises(tenon.Error):
                module.main(**feed)
        else:
            assert_same(module.main(**feed), expected)
