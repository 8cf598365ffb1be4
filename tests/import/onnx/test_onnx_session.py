"""tenon.InferenceSession, against ONNX Runtime's own."""

import json
import pickle
import queue
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as state

import tenon
from onnx_graphs import assert_same_values, noise, parse_graph

X = noise(3, 2)


MODEL = parse_graph(
    """(float[n, 2] x, int64[?] k, float[2] w) => (float[rows, columns] y, z, float[] v)
    { y = Add(x, w)  z = Neg(k)  v = Identity(x) }""",
    w=np.float32([1, 2]),
)
MODEL.doc_string, MODEL.producer_name, MODEL.graph.doc_string = "é", "maker", "inner"
onnx.helper.set_model_props(MODEL, {"character": "a\nb"})
FEED = {"x": X, "k": np.int64([4])}


@pytest.fixture(scope="module")
def session():
    return tenon.InferenceSession(MODEL.SerializeToString(), providers=["CPUExecutionProvider"])


@pytest.fixture(scope="module")
def peer():
    return onnxruntime.InferenceSession(MODEL.SerializeToString())


@pytest.fixture(params=[tenon, onnxruntime], ids=["ours", "theirs"])
def runtime(request):
    """Whose options and values a program uses."""
    return request.param


def described(session):
    lists = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    meta = session.get_modelmeta()
    fields = [name for name in dir(onnxruntime.ModelMetadata) if not name.startswith("_")]
    return (
        [[(port.name, port.type, port.shape, str(port)) for port in ports] for ports in lists],
        {name: getattr(meta, name) for name in fields},
        session.get_providers(),
        session.get_provider_options(),
    )


def test_a_model_is_described_as_onnx_runtime_does(session, peer):
    assert described(session) == described(peer)


@pytest.mark.parametrize("names", [None, [], ["z"], ("v", "y", "v")])
@pytest.mark.parametrize(
    "feed",
    [FEED, {"k": [1.0, 2], "x": [[1, 2]]}, FEED | {"x": np.asfortranarray(X), "unused": None}],
)
def test_a_run_gives_the_outputs_that_it_names(session, peer, names, feed):
    results = session.run(names, feed)
    assert_same_values([results], [peer.run(names, feed)])
    assert all(x.flags.writeable and not np.shares_memory(x, X) for x in results)


@pytest.mark.parametrize(
    ("names", "feed", "message"),
    [
        (None, {"x": X}, r"Required inputs \['k'\]"),
        (None, FEED | {"q": X}, "INVALID_ARGUMENT : Invalid input name: q"),
        (["q"], FEED, "Invalid output name: q"),
        ("y", FEED, "expected a list"),
        (None, FEED | {"x": X.astype(np.float64)}, r"data type for x: tensor\(double\)"),
        (None, FEED | {"x": X[0]}, "Invalid rank for input: x"),
        (None, FEED | {"x": X.T}, r"x has the shape \[2, 3\], expected \['n', 2\]"),
        (None, FEED | {"x": [[1], [2, 3]]}, "the list for x is no tensor"),
        (None, FEED | {"k": 4}, "expected an array or a list"),
    ],
)
def test_a_bad_run_raises_what_onnx_runtime_does(session, peer, names, feed, message):
    with pytest.raises(Exception) as theirs:  # noqa: PT011
        peer.run(names, feed)
    with pytest.raises(theirs.type, match=message) as ours:
        session.run(names, feed)
    assert type(pickle.loads(pickle.dumps(ours.value))) is ours.type


def test_a_bad_model_raises_what_onnx_runtime_does(tmp_path):
    unknown = parse_graph("(float x) => (float y) { y = Unheard(x) }").SerializeToString()
    for source in (tmp_path / "absent.onnx", b"junk", b"", unknown, 5):
        with pytest.raises(Exception) as theirs:  # noqa: PT011
            onnxruntime.InferenceSession(source)
        with pytest.raises(theirs.type):
            tenon.InferenceSession(source)


def test_a_fault_in_the_data_is_an_error_of_both_packages():
    model = parse_graph("(float[n] x, int64[1] k) => (float[1] y) { y = Gather(x, k) }")
    with pytest.raises(state.InvalidArgument, match="Gather") as error:
        tenon.InferenceSession(model.SerializeToString()).run(None, {"x": X[0], "k": [7]})
    assert isinstance(error.value, tenon.Error)


def test_the_sizes_of_one_branch_are_not_given_as_the_models():
    model = parse_graph("""(bool c, float[n] x) => (float[m] y) { y = If(c) <
        then_branch = a () => (p) { k = Shape(x)  p = Cast<to = 1>(k) },
        else_branch = b () => (q) { r = Neg(x)  q = Exp(r) }> }""")
    assert tenon.InferenceSession(model.SerializeToString()).get_outputs()[0].shape == ["m"]


def test_a_run_may_override_a_default(session, peer):
    feed = FEED | {"w": np.float32([5, 7])}
    assert_same_values(session.run(None, feed), peer.run(None, feed))


def assert_runs_alike(model, *feeds, options=None):
    ours, theirs = (
        each.InferenceSession(model.SerializeToString(), options) for each in (tenon, onnxruntime)
    )
    for feed in feeds:
        assert_same_values(ours.run(None, feed), theirs.run(None, feed))
    return ours


def texts(*items):
    return np.array(items, object)


@pytest.mark.parametrize("first", ["string[n] x", "string[2] x"])
def test_a_default_may_be_of_strings(first):
    defaults = {"w": texts("a")} | ({"x": texts("a", "b")} if "2" in first else {})
    model = parse_graph(f"({first}, string[1] w) => (z) {{ z = Equal(x, w) }}", **defaults)
    x = texts("a", "new")
    session = assert_runs_alike(
        model, {"x": x}, {"x": x, "w": texts("new")}, {"x": x, "w": texts("a")}
    )
    with pytest.raises(state.InvalidArgument, match="data type for w"):
        session.run(None, {"x": x, "w": np.int64([0])})


def test_the_names_of_defaults_may_be_any_text():
    names = ["a+b", "a%2Bb", "a", "b"]
    ports = ", ".join(f'float[1] "{name}"' for name in names)
    model = parse_graph(
        f'({ports}) => (z) {{ z = Concat<axis = 0>("a+b", "a%2Bb", a, b) }}',
        **dict.fromkeys(names, noise(1)),
    )
    groups = ["a+b"], ["a", "b"], ["a%2Bb"], ["a+b"]
    assert_runs_alike(model, *(dict.fromkeys(group, np.float32([7])) for group in groups))


def test_a_sequence_may_hold_strings():
    model = parse_graph(
        """(seq(string[n]) s) => (seq(string[m]) t, seq(string[m]) u, string[k] last) {
            t = SequenceInsert(s, w)  none = SequenceEmpty<dtype = 8>()
            u = SequenceInsert(none, w)  last = SequenceAt(s, i) }""",
        w=texts("own", "é"),
        i=np.array(-1),
    )
    feed = {"s": [texts("a"), texts("b", "own", "")]}
    results = assert_runs_alike(model, feed).run_with_ort_values(["u"], feed)
    assert results[0].data_type() == "seq(tensor(string))"


def test_an_optional_may_hold_strings():
    model = parse_graph("(optional(string[n]) s) => (optional(string[n]) t) { t = Identity(s) }")
    session = assert_runs_alike(model, {"s": texts("a", "b")})
    assert session.run(None, {}) == [None]


def test_members_need_not_have_the_declared_shape():
    model = parse_graph("(seq(float[2]) s) => (z) { z = SequenceAt(s, i) }", i=np.array(0))
    assert_runs_alike(model, {"s": [noise(2)]}, {"s": [noise(3), noise(5)]}, {"s": [noise(3, 2)]})


def test_a_scalar_input_may_be_given_as_a_vector():
    model = parse_graph("(int64 rate) => (int64 y) { y = Neg(rate) }")
    session = tenon.InferenceSession(model.SerializeToString())
    for rate in (np.array(8000), np.array([16000])):
        assert_same_values(session.run(None, {"rate": rate}), [np.asarray(-rate)])


def test_another_provider_gives_a_warning_and_the_cpu(session):
    with pytest.warns(UserWarning, match="CUDAExecutionProvider"):
        session.set_providers([("CUDAExecutionProvider", {"device_id": 0})])
    assert session.get_providers() == ["CPUExecutionProvider"]


@pytest.mark.parametrize("arguments", [([["CPUExecutionProvider", {}]], None), ([], [{}])])
def test_malformed_providers_fall_back_to_the_cpu(arguments):
    with pytest.warns(UserWarning, match="runs on the CPU"):
        session = tenon.InferenceSession(MODEL.SerializeToString(), None, *arguments)
    assert session.get_providers() == ["CPUExecutionProvider"]
    with pytest.raises(ValueError, match="providers"):
        tenon.InferenceSession(MODEL.SerializeToString(), None, *arguments, enable_fallback=0)


def test_setting_providers_applies_the_options_again(runtime):
    options = runtime.SessionOptions()
    session = tenon.InferenceSession(MODEL.SerializeToString(), options)
    options.add_free_dimension_override_by_name("n", 3)
    session.set_providers(["CPUExecutionProvider"])
    assert session.get_inputs()[0].shape == [3, 2]


def test_a_session_does_not_keep_the_bytes_of_a_large_model():
    model = parse_graph("(float[n, 1100] x) => (y) { y = MatMul(x, w) }", w=noise(1100, 1100))
    source, options = model.SerializeToString(), tenon.SessionOptions()
    holders = sys.getrefcount(source)
    session = tenon.InferenceSession(source, options)
    assert sys.getrefcount(source) == holders
    session.set_providers(["CPUExecutionProvider"])
    options.intra_op_num_threads = 1
    with pytest.raises(tenon.Error, match="make a new session"):
        session.set_providers(["CPUExecutionProvider"])


def test_threads_share_a_session(session):
    def run(rows):
        x = noise(rows, 2)
        return all((session.run(["v"], FEED | {"x": x})[0] == x).all() for _ in range(50))

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(run, range(1, 13)))


def test_an_asynchronous_run_calls_back(session):
    calls = queue.Queue()
    session.run_async(["z"], FEED, lambda *call: calls.put(call), "mine")
    assert calls.get(timeout=30) == ([-4], "mine", "")
    session.run_async(["q"], FEED, lambda *call: calls.put(call), None)
    assert "Invalid output name" in calls.get(timeout=30)[2]


def test_terminate_ends_a_run_on_any_thread(runtime):
    endless = parse_graph("""(int64 n, float[64] x) => (float[64] y) { y = Loop(n, "", x) <body =
        b (int64 i, bool c, float[64] s) => (bool d, float[64] t)
        { d = Identity(c)  t = Cos(s) }> }""")
    session, options = tenon.InferenceSession(endless.SerializeToString()), runtime.RunOptions()
    feed = {"n": np.array(2**62), "x": noise(64)}
    threading.Timer(0.05, setattr, (options, "terminate", True)).start()
    with ThreadPoolExecutor() as pool, pytest.raises(state.Fail, match="terminate flag"):
        pool.submit(session.run, None, feed, options).result()
    options.terminate = False
    assert session.run(None, feed | {"n": np.array(1)}, options)[0].shape == (64,)


def test_values_and_bindings_use_the_callers_memory(session, runtime):
    x, y, v = X.copy(), np.zeros_like(X), runtime.OrtValue.ortvalue_from_shape_and_type([3, 2], "f")
    k = runtime.OrtValue.ortvalue_from_numpy(np.int64([4]))
    (z,) = session.run_with_ort_values(["z"], {"x": v, "k": k})
    assert (z.numpy(), z.shape(), z.data_type()) == ([-4], [1], "tensor(int64)")

    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_ortvalue_input("k", k)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    binding.bind_ortvalue_output("v", v)
    x *= 2
    k.update_inplace(np.int64([5]))
    session.run_with_iobinding(binding)
    expected = [np.int64([-5]), x + np.float32([1, 2]), x]
    assert_same_values([binding.get_outputs()[0].numpy(), y, v.numpy()], expected)
    assert_same_values(binding.copy_outputs_to_cpu(), expected)
    binding.bind_cpu_input("x", X[:1])
    with pytest.raises(RuntimeError, match=r"y is float32\[1, 2\], not float32\[3, 2\]"):
        session.run_with_iobinding(binding)


def test_free_dimensions_are_overridden(runtime):
    model = parse_graph("(float[n, ?, m] x) => (float[n, ?, m] y) { y = Neg(x) }")
    model.graph.input[0].type.tensor_type.shape.dim[1].denotation = "DATA_CHANNEL"
    options = runtime.SessionOptions()
    options.add_free_dimension_override_by_name("n", 2)
    options.add_free_dimension_override_by_name("absent", 2)
    options.add_free_dimension_override_by_denotation("data_channel", 3)
    session = tenon.InferenceSession(model.SerializeToString(), options)
    assert session.get_inputs()[0].shape == session.get_outputs()[0].shape == [2, 3, "m"]
    assert session.run(None, {"x": noise(2, 3, 5)})[0].shape == (2, 3, 5)
    with pytest.raises(state.InvalidArgument, match="invalid dimensions"):
        session.run(None, {"x": noise(1, 3, 5)})


def test_a_denotation_fixes_no_namesake_and_a_negative_size_nothing(runtime):
    model = parse_graph("(float[n, m] x, float[n, m] y) => (z) { z = Concat<axis = 0>(x, y) }")
    model.graph.input[0].type.tensor_type.shape.dim[0].denotation = "DATA_BATCH"
    options = runtime.SessionOptions()
    options.add_free_dimension_override_by_denotation("DATA_BATCH", 3)
    options.add_free_dimension_override_by_name("m", -1)
    session = tenon.InferenceSession(model.SerializeToString(), options)
    assert [port.shape for port in session.get_inputs()] == [[3, "m"], ["n", "m"]]
    assert session.run(None, {"x": noise(3, 4), "y": noise(2, 4)})[0].shape == (5, 4)
    with pytest.raises(state.InvalidArgument, match="invalid dimensions"):
        session.run(None, {"x": noise(2, 4), "y": noise(2, 4)})


@pytest.mark.parametrize("size", [2, 20000])
def test_an_added_initializer_replaces_constants_and_those_of_subgraphs(runtime, size):
    model = parse_graph(
        """(bool c, float[1] x) => (z) {
            k = Constant<value_float = 1.0>()
            y = If(c) <then_branch = a () => (p) { p = Add(x, w) },
                       else_branch = b () => (q) { w = Constant()  q = Sub(x, w) }>
            z = Mul(y, k) }"""
    )
    first, second = (each.g for each in model.graph.node[1].attribute)
    zeros = onnx.numpy_helper.from_array(np.zeros(size, np.float32), "w")
    first.initializer.append(zeros)
    second.node[0].CopyFrom(onnx.helper.make_node("Constant", [], ["w"], value=zeros))
    options, x, given = runtime.SessionOptions(), noise(1), {"w": noise(size), "k": noise()}
    values = {
        name: runtime.OrtValue.ortvalue_from_numpy(np.asarray(a)) for name, a in given.items()
    }
    for name, value in values.items():
        options.add_initializer(name, value)
    session = tenon.InferenceSession(model.SerializeToString(), options)
    for c, sign in (True, 1), (False, -1):
        found = session.run(None, {"c": np.array(c), "x": x})
        assert_same_values(found, [(x + sign * given["w"]) * given["k"]])


@pytest.mark.parametrize("way", ["added", "external", "in memory", "folder"])
def test_options_supply_initializers(runtime, way, tmp_path):
    stored = {"w": noise(128, 128), "b": noise(128)}
    model = parse_graph("(float[1, 128] x) => (y) { p = MatMul(x, w)  y = Add(p, b) }", **stored)
    onnx.save(
        model, tmp_path / "m.onnx", save_as_external_data=True, location="d", size_threshold=0
    )
    source, options = (tmp_path / "m.onnx").read_bytes(), runtime.SessionOptions()
    used = {name: 2 * x for name, x in stored.items()} if way in ("added", "external") else stored
    values = [runtime.OrtValue.ortvalue_from_numpy(x) for x in used.values()]
    data = (tmp_path / "d").read_bytes()
    if way == "added":
        source, used = tmp_path / "m.onnx", used | {"b": stored["b"]}
        options.add_initializer("w", values[0])
    elif way == "external":
        options.add_external_initializers(list(used), values)
    elif way == "in memory":
        options.add_external_initializers_from_files_in_memory(["d"], [data], [len(data)])
    else:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(tmp_path))
    x = noise(1, 128)
    found = tenon.InferenceSession(source, options).run(None, {"x": x})
    assert_same_values(found, [x @ used["w"] + used["b"]])


def test_only_an_option_that_would_be_lost_is_refused(runtime, tmp_path):
    source, options = MODEL.SerializeToString(), runtime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "p")
    session = tenon.InferenceSession(source, options)
    session.run(None, FEED)
    path = session.end_profiling()
    assert [str(each) for each in tmp_path.iterdir()] == [path]
    with open(path) as file:
        assert [event["name"] for event in json.load(file)][1:] == ["model_run"]

    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    with pytest.raises(tenon.Error, match=r"set_denormal_as_zero .* optimized_model_filepath"):
        tenon.InferenceSession(source, options)


def run_script(script, tmp_path):
    onnx.save(MODEL, tmp_path / "m.onnx")
    start = "import numpy as np\nfeed = {'x': [[1, 2]], 'k': [3]}\n"
    subprocess.run(
        [sys.executable, "-c", start + textwrap.dedent(script)], cwd=tmp_path, check=True
    )


def test_a_session_needs_neither_onnx_nor_onnxruntime(tmp_path):
    script = """
        import sys
        sys.modules["onnx"] = sys.modules["onnxruntime"] = None
        import tenon
        assert tenon.InferenceSession("m.onnx", tenon.SessionOptions()).run(["z"], feed) == [-3]"""
    run_script(script, tmp_path)


def test_the_patch_reaches_what_was_imported_before_it(tmp_path):
    script = """
        import pickle
        import onnxruntime, tenon
        from onnxruntime import InferenceSession as Early, IOBinding, SessionOptions

        class Pickled(Early):
            def __init__(self, path):
                super().__init__(path)
                self.path = path
            def run(self, feed):
                return super().run(["z"], feed)
            def __getstate__(self):
                return self.path
            def __setstate__(self, path):
                self.__init__(path)

        before = Early("m.onnx")
        tenon.patch_onnxruntime()
        tenon.patch_onnxruntime()
        onnxruntime.capi._pybind_state.InferenceSession = None
        onnxruntime.capi.onnxruntime_pybind11_state.InferenceSession = None
        assert onnxruntime.InferenceSession is tenon.InferenceSession
        assert before.run(["z"], feed) == [-3] and type(before.io_binding()) is IOBinding

        class Late(onnxruntime.InferenceSession):
            pass

        options = SessionOptions()
        options.add_initializer("w", onnxruntime.OrtValue.ortvalue_from_numpy(np.float32([5, 5])))
        session = Early("m.onnx", options)
        assert type(session) is tenon.InferenceSession
        assert session.run(["y"], feed)[0].tolist() == [[6, 7]]
        copy = pickle.loads(pickle.dumps(Pickled("m.onnx")))
        assert copy.run(feed) == [-3]
        for each in (session, copy, Late("m.onnx")):
            assert isinstance(each, Early) and isinstance(each, onnxruntime.InferenceSession)
        assert not isinstance(copy, Late)

        for binding in (IOBinding(session), session.io_binding()):
            binding.bind_cpu_input("x", np.float32([[1, 2]]))
            binding.bind_cpu_input("k", np.int64([3]))
            binding.bind_output("z")
            session.run_with_iobinding(binding)
            (z,) = binding.get_outputs()
            assert isinstance(binding, IOBinding) and type(z) is onnxruntime.OrtValue
            assert z.numpy() == [-3]
            assert binding.get_outputs_as_ortvaluevector()[0].numpy() == [-3]

        for each in (before, session, copy):
            assert [info.name for info in each.get_output_memory_infos()] == ["Cpu"] * 3
            assert each.get_input_epdevices()[0].ep_name == "CPUExecutionProvider"
        try:
            raise SystemExit(copy.get_provider_graph_assignment_info() or "it was not refused")
        except tenon.Error as error:
            assert "has no get_provider_graph_assignment_info" in str(error)"""
    run_script(script, tmp_path)
