"""Random cases of the ops of ai.onnx.ml, against ONNX Runtime."""

import random

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import tenon
from onnx_graphs import assert_same_values, onnx_runtime

TRANSFORMS = ["NONE", "LOGISTIC", "SOFTMAX", "SOFTMAX_ZERO"]
TESTS = ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"]
WORDS = ["ash", "", "él", 'a "b"\\(5', "oak", "yew\n"]
CASES = {}


def ml_model(op, feeds, outputs=1, version=3, **attributes):
    """The first axis of a matrix is symbolic."""
    inputs = [
        helper.make_tensor_value_info(
            name,
            helper.np_dtype_to_tensor_dtype(x.dtype),
            ["n", *x.shape[1:]] if x.ndim > 1 else x.shape,
        )
        for name, x in feeds.items()
    ]
    names = [f"y{k}" for k in range(outputs)]
    node = helper.make_node(op, list(feeds), names, domain="ai.onnx.ml", **attributes)
    graph = helper.make_graph([node], op, inputs, map(helper.make_empty_tensor_value_info, names))
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("ai.onnx.ml", version)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


class Dice(random.Random):
    def pick(self, *choices):
        return self.choice(choices)

    def reals(self, count, low=-1.0):
        return [self.uniform(low, 1) for _ in range(count)]

    def steps(self, *shape, dtype=np.float32, edges=()):
        """Few values, so that they often equal a threshold or a key."""
        values = [*range(-3, 4), *(edges if np.dtype(dtype).kind == "f" else ())]
        return np.array(self.choices(values, k=int(np.prod(shape))), dtype).reshape(shape)

    def samples(self, features, *dtypes, edges=(0.5, -0.25)):
        shape = self.pick((features,), (1, features), (5, features), (70, features))
        return self.steps(*shape, dtype=self.pick(np.float32, *dtypes), edges=edges)

    def words(self, *shape):
        return np.array(self.choices(WORDS, k=int(np.prod(shape))), object).reshape(shape)

    def labels(self, count, integers="classlabels_ints"):
        if self.pick(True, False):
            return {"classlabels_strings": self.sample(WORDS, count)}
        return {integers: self.sample(range(-5, 50), count)}


def case(generator):
    op = "".join(word.title() for word in generator.__name__.split("_")).replace("Svm", "SVM")
    CASES[op] = generator
    return generator


@case
def scaler(d):
    count = d.pick(1, 3)
    x = d.pick(d.samples(3, np.float64, np.int64), d.steps(2, 3, 2))
    return [x], {"offset": d.reals(count), "scale": d.reals(count)}


@case
def normalizer(d):
    return [d.samples(2, np.float64, np.int32)], {"norm": d.pick("MAX", "L1", "L2")}


@case
def imputer(d):
    count, x = d.pick(1, 2, 3), d.samples(3, np.int64, edges=[np.nan] * 3)
    if x.dtype == np.int64:
        return [x], {"imputed_value_int64s": [7, 8, 9][:count], "replaced_value_int64": 2}
    return [x], {
        "imputed_value_floats": d.reals(count),
        "replaced_value_float": d.pick(np.nan, 1.0),
    }


@case
def binarizer(d):
    return [d.samples(3)], {"threshold": d.pick(0.0, 0.5, -1.0)}


@case
def array_feature_extractor(d):
    x = d.pick(d.samples(4, np.int64), d.steps(2, 3, 4), d.words(3, 4))
    return [x, np.abs(d.steps(d.pick(1, 5), dtype=np.int64))], {}


@case
def feature_vectorizer(d):
    return [d.steps(3, 2), d.steps(3, 4)], {"inputdimensions": [d.pick(1, 2, 3), d.pick(2, 4, 6)]}


@case
def one_hot_encoder(d):
    if d.pick(True, False):
        return [d.words(4, 2)], {"cats_strings": d.choices(WORDS, k=3)}
    return [d.samples(2, np.int64, np.float64)], {"cats_int64s": d.choices(range(-3, 4), k=4)}


@case
def label_encoder(d):
    kinds = {
        "strings": (WORDS, d.words(7), "string"),
        "int64s": (range(-3, 4), d.steps(7, dtype=np.int64), "int64"),
        "floats": ([np.nan, 0.0, 0.5, 1.0, -2.0], d.steps(9, edges=[np.nan, -0.0] * 2), "float"),
    }
    keys, values = d.choices(list(kinds), k=2)
    attributes = {
        f"keys_{keys}": d.choices(kinds[keys][0], k=4),
        f"values_{values}": d.choices(kinds[values][0], k=4),
        "version": d.pick(2, 4),
    }
    if keys == "floats":
        attributes["version"] = 4  # before it, ONNX Runtime finds no NaN
    if d.pick(True, False) or attributes["version"] == 4:
        attributes[f"default_{kinds[values][2]}"] = kinds[values][0][-1]
    if keys != values and "floats" not in (keys, values) and d.pick(True, False):
        attributes = {"classes_strings": d.sample(WORDS, 3), "version": 1}
    return [kinds[keys][1]], attributes


@case
def category_mapper(d):
    x = d.pick(d.words(3, 2), d.steps(6, dtype=np.int64))
    return [x], {"cats_strings": d.choices(WORDS, k=4), "cats_int64s": d.choices(range(4), k=4)}


@case
def zip_map(d):
    return [d.samples(3)], d.labels(3, "classlabels_int64s")


@case
def linear_regressor(d):
    targets = d.pick(1, 3)
    attributes = {"coefficients": d.reals(4 * targets), "post_transform": d.pick(*TRANSFORMS)}
    intercepts = d.pick({}, {"intercepts": d.reals(targets)})
    return [d.samples(4)], attributes | intercepts | {"targets": targets}


@case
def linear_classifier(d):
    classes, rows = d.pick((2, 1), (2, 2), (4, 4))
    attributes = {"coefficients": d.reals(3 * rows), "intercepts": d.reals(rows), "outputs": 2}
    attributes["post_transform"] = d.pick(*TRANSFORMS)
    return [d.samples(3, np.float64, np.int64)], attributes | d.labels(classes)


def support_vectors(d, count):
    return {
        "kernel_type": d.pick("LINEAR", "POLY", "RBF", "SIGMOID"),
        "kernel_params": [0.2, d.uniform(-1, 1), d.pick(2.0, 3.0)],
        "support_vectors": d.reals(3 * count),
    }


@case
def svm_regressor(d):
    count = d.pick(0, 1, 20)
    attributes = {"coefficients": d.reals(count or 3), "rho": d.reals(1), "n_supports": count}
    attributes["one_class"] = d.pick(0, 0, 1)
    return [d.samples(3)], attributes | (
        support_vectors(d, count) if count else {"kernel_params": [0.0] * 3}
    )


@case
def svm_classifier(d):
    classes = d.pick(2, 3, 5)
    counts, pairs = [d.randint(1, 4) for _ in range(classes)], classes * (classes - 1) // 2
    attributes = {"rho": d.reals(pairs), "post_transform": d.pick(*TRANSFORMS), "outputs": 2}
    if d.pick(True, False, False, False):
        attributes |= {
            "coefficients": d.reals(3 * classes, d.pick(0, -1)),
            "kernel_params": [0.0] * 3,
        }
    else:
        attributes |= support_vectors(d, sum(counts)) | {"vectors_per_class": counts}
        attributes["coefficients"] = d.reals((classes - 1) * sum(counts))
        attributes |= d.pick({}, {"prob_a": d.reals(pairs), "prob_b": d.reals(pairs)})
    return [d.samples(3, np.float64)], attributes | d.labels(classes)


def numbered_trees(d, prefix, votes_of, trees=None, depth=None):
    """`votes_of` gives the targets and weights of a leaf of a tree."""
    tests = d.pick(["LEQ"], ["LT"], TESTS, ["EQ"])
    nodes, votes, depth = [], [], depth or d.pick(1, 3, 9)

    def grow(tree, level):
        number = len(nodes)
        nodes.append([tree, number, "LEAF", 0, 0.0, 0, 0, 0])
        if level == depth or d.random() < 0.1 * level + 0.05:
            votes.extend((tree, number, *vote) for vote in votes_of(tree))
        else:
            test = [
                f"BRANCH_{d.choice(tests)}",
                d.randrange(3),
                float(d.randint(-3, 3)),
                d.pick(0, 1),
            ]
            nodes[number][2:] = [*test, grow(tree, level + 1), grow(tree, level + 1)]
        return number

    for tree in range(trees or d.pick(1, 3, 20, 40)):
        grow(tree, 0)
    columns = "treeids nodeids modes featureids values missing_value_tracks_true"
    names = [f"nodes_{name}" for name in f"{columns} truenodeids falsenodeids".split()]
    names += [f"{prefix}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, [*zip(*nodes, strict=True), *zip(*votes, strict=True)], strict=True))


def tree_samples(d):
    """No fractions, which ONNX Runtime truncates to look them up in some sets."""
    return [np.atleast_2d(d.samples(3, np.float64, edges=[np.nan, np.inf, -np.inf]))]


def voters(d, targets, low):
    return d.pick(
        lambda tree: [(k, d.uniform(low, 1)) for k in range(targets)],
        lambda tree: [(tree % targets, d.uniform(low, 1))],
        lambda tree: [(d.randrange(targets), d.uniform(low, 1))],
        lambda tree: [(0, d.uniform(low, 1))],
    )


@case
def tree_ensemble_regressor(d):
    targets = d.pick(1, 1, 3)
    attributes = numbered_trees(d, "target", voters(d, targets, -1))
    if targets == 1 or len(attributes["target_ids"]) > len(set(attributes["target_nodeids"])):
        attributes |= d.pick({}, {"base_values": d.reals(targets)})  # ONNX Runtime's needs a vote
    attributes["aggregate_function"] = d.pick("SUM", "AVERAGE", "MIN", "MAX")
    attributes["post_transform"] = d.pick(*TRANSFORMS)
    return tree_samples(d), attributes | {"n_targets": targets}


@case
def tree_ensemble_classifier(d):
    classes = d.pick(2, 2, 4)
    attributes = numbered_trees(d, "class", voters(d, classes, d.pick(0, -1)))
    attributes |= d.pick({}, {"base_values": d.reals(classes)})
    labels = d.labels(classes, "classlabels_int64s")
    if classes == 2 and set(attributes["class_ids"]) == {0}:
        attributes |= d.pick({}, {"base_values": d.reals(1)})
    elif classes == 2:
        labels = {"classlabels_int64s": [0, 1]}  # ONNX Runtime gives these, whatever the labels
    attributes |= {"post_transform": d.pick(*TRANSFORMS), "outputs": 2}
    return tree_samples(d), attributes | labels


@case
def tree_ensemble(d):
    (x,), count, targets = tree_samples(d), d.pick(1, 12), d.pick(1, 3)
    modes, members = d.choices(range(7), k=count), []
    for _ in range(modes.count(6)):
        members += [*d.sample(range(-3, 4), d.randint(1, 4)), np.nan]

    def tensor(values, dtype=x.dtype):
        return numpy_helper.from_array(np.array(values, dtype))

    attributes = {
        "version": 5,
        "n_targets": targets,
        "aggregate_function": d.randrange(4),
        "post_transform": d.pick(0, 3),  # ONNX Runtime exchanges 1 and 2
        "tree_roots": [0],
        "leaf_targetids": d.choices(range(targets), k=count + 1),
        "leaf_weights": tensor(d.reals(count + 1)),
        "nodes_modes": tensor(modes, np.uint8),
        "nodes_splits": tensor(d.steps(count)),
        "nodes_featureids": d.choices(range(3), k=count),
        "nodes_missing_value_tracks_true": d.choices([0, 1], k=count),
    }
    for child, side in enumerate(["true", "false"], 1):
        links = [2 * k + child for k in range(count)]
        attributes[f"nodes_{side}leafs"] = [int(link >= count) for link in links]
        attributes[f"nodes_{side}nodeids"] = [link - count * (link >= count) for link in links]
    return [x], attributes | ({"membership_values": tensor(members)} if members else {})


def compare(op, inputs, attributes, backend="native", tolerance=2e-5):
    feeds = {f"x{k}": x for k, x in enumerate(inputs)}
    model = ml_model(op, feeds, **attributes)
    found = tenon.compile(model, backend=backend, guard=True).main(**feeds)
    expected = onnx_runtime(model).run(None, feeds)
    assert_same_values(found if len(expected) > 1 else [found], expected, tolerance)


@pytest.mark.parametrize("seeds", [range(3), pytest.param(range(3, 90), marks=pytest.mark.full)])
@pytest.mark.parametrize("op", CASES)
def test_an_op_means_what_it_does_in_onnx_runtime(op, seeds):
    for seed in seeds:
        inputs, attributes = CASES[op](Dice(f"{op} {seed}"))
        try:
            compare(op, inputs, attributes, ["native", "portable", "reference"][seed % 3])
        except Exception as error:
            error.add_note(f"with the seed {seed}: {str(attributes)[-600:]}")
            raise


def test_probit_is_approximated_as_in_onnx_runtime():
    x = np.linspace(0.01, 0.99, 20, dtype=np.float32).reshape(-1, 1)
    attributes = {"coefficients": [1.0], "post_transform": "PROBIT"}
    compare("LinearRegressor", [x], attributes, "portable", tolerance=2e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_tied_votes_go_as_in_onnx_runtime_at_any_number_of_samples(classes):
    d, trees = Dice(classes), 50

    def votes(tree):
        choice = d.randrange(classes)
        return [(k, (k == choice) / trees) for k in range(1 if classes == 2 else classes)]

    attributes = numbered_trees(d, "class", votes, trees, depth=9)
    feeds = {"x": d.steps(9001, 3, edges=[0.5, 1.5])}
    model = ml_model(
        "TreeEnsembleClassifier", feeds, 2, classlabels_int64s=range(classes), **attributes
    )
    module, peer = tenon.compile(model, guard=True), onnx_runtime(model)
    for count in (0, 1, 32, 33, 9001):
        x = feeds["x"][:count]
        assert_same_values(module.main(x), peer.run(None, {"x": x}), tolerance=0)


def test_the_code_of_a_forest_does_not_grow_with_its_trees():
    def lines(trees):
        d = Dice(0)
        attributes = numbered_trees(d, "target", lambda tree: [(0, d.random())], trees, depth=2)
        attributes["nodes_modes"] = [
            m if m == "LEAF" else "BRANCH_LEQ" for m in attributes["nodes_modes"]
        ]
        model = ml_model("TreeEnsembleRegressor", {"x": d.steps(2, 3)}, n_targets=1, **attributes)
        return tenon.emit(model, "loops").count("\n")

    assert lines(3200) < 1.3 * lines(64)


STUMP = {
    "n_targets": 1,
    "nodes_treeids": [0, 0, 0],
    "nodes_nodeids": [0, 1, 2],
    "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"],
    "nodes_featureids": [0, 0, 0],
    "nodes_values": [0.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0],
    "target_treeids": [0, 0],
    "target_nodeids": [1, 2],
    "target_ids": [0, 0],
    "target_weights": [1.0, 2.0],
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"nodes_truenodeids": [0, 0, 0]}, "has a cycle"),
        ({"nodes_truenodeids": [7, 0, 0]}, "the node 7 of tree 0, which it lacks"),
        ({"nodes_nodeids": [0, 1, 1]}, "two nodes 1 in tree 0"),
        ({"nodes_featureids": [5, 0, 0]}, "tests 6 features, and is given 2"),
        ({"nodes_values": [0.0]}, "has 1 nodes_values; expected 3"),
        ({"target_ids": [0, 4]}, "a weight for the target 4"),
    ],
)
def test_a_damaged_tree_is_refused(change, message):
    model = ml_model("TreeEnsembleRegressor", {"x": np.ones((1, 2), "f")}, **STUMP | change)
    with pytest.raises(tenon.Error, match=message):
        tenon.compile(model)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Binarizer", [np.float32([np.nan])], {}, "is given a NaN"),
        ("OneHotEncoder", [np.int64([3])], {"cats_int64s": [1], "zeros": 0}, "unknown category"),
        ("OneHotEncoder", [np.int64([3])], {"cats_strings": ["a"]}, "numbers among strings"),
        ("ArrayFeatureExtractor", [np.ones(2), np.int64([2])], {}, "index 2, for 2 features"),
    ],
)
def test_bad_data_is_an_error(op, inputs, attributes, message):
    with pytest.raises(tenon.Error, match=message):
        compare(op, inputs, attributes, "portable")


@pytest.mark.parametrize(
    ("op", "attributes", "given"),
    [
        ("DictVectorizer", {"string_vocabulary": ["b", "a", "c"]}, {"a": 2.0, "z": 5.0, "b": 1.0}),
        ("DictVectorizer", {"int64_vocabulary": [9, 4]}, {4: 2.0}),
        ("CastMap", {"cast_to": "TO_INT64"}, {7: 1.5, 2: -3.0}),
        ("CastMap", {"map_form": "SPARSE", "max_map": 4}, {3: 1.5, 1: 2.0, 8: 4.0}),
    ],
)
def test_a_map_is_an_input(op, attributes, given, backend):
    key = TensorProto.STRING if isinstance(next(iter(given)), str) else TensorProto.INT64
    model = ml_model(op, {"x": np.ones(1)}, **attributes)
    value = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    model.graph.input[0].type.CopyFrom(helper.make_map_type_proto(key, value))
    found = tenon.compile(model, backend=backend).main(given)
    assert_same_values([found], onnx_runtime(model).run(None, {"x": given}))
