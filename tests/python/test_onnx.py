"""ONNX models through each entry point, at changing sizes, against ONNX Runtime."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
import torch

import tenon
from elements import ROOT
from onnx_helpers import assert_agrees, ir_after, model_of, normal, reference, session_of
from tenon.onnx import backend

W = normal(8, 6)
DENSE = model_of(
    """(float[batch, length, 8] x, float[6] bias)
       => (float[batch, length, 6] y, int64[batch, ?] best) {
      product = MatMul(x, w)
      y = Add(product, bias)
      best = ArgMax<axis = 2, keepdims = 0>(y)
    }""",
    w=W,
)
FEED = {"x": normal(2, 3, 8), "bias": normal(6)}


def test_a_sample_of_the_node_tests_passes():
    command = [sys.executable, ROOT / "tests/onnx_nodes.py", "--sample", "200"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stdout + process.stderr


def test_a_session_describes_its_model_as_onnx_runtime_does(tmp_path):
    import onnxruntime

    model = onnx.ModelProto.FromString(DENSE.SerializeToString())
    model.producer_name, model.doc_string, model.model_version = "tests", "Ein Modell für Tests", 7
    onnx.helper.set_model_props(model, {"labels": "cat,dog"})
    onnx.save(model, path := tmp_path / "m.onnx")
    ours, theirs = tenon.onnx.InferenceSession(str(path)), onnxruntime.InferenceSession(str(path))
    ports = [(x.name, x.type, x.shape) for x in ours.get_inputs() + ours.get_outputs()[:1]]
    assert ports == [
        (x.name, x.type, x.shape) for x in theirs.get_inputs() + theirs.get_outputs()[:1]
    ]
    for name, value in vars(ours.get_modelmeta()).items():
        assert value == getattr(theirs.get_modelmeta(), name)


def test_a_run_gives_the_outputs_that_it_names():
    session, (y, best) = session_of(DENSE), reference(DENSE, FEED)
    (only,) = session.run(["best"], FEED | {"bias": FEED["bias"].tolist()})
    np.testing.assert_array_equal(only, best, strict=True)
    np.testing.assert_allclose(session.run(["best", "y"], FEED)[1], y, atol=1e-5)
    for names, feed, cause in [
        (["z"], FEED, "no output z, only y, best"),
        (None, {"x": FEED["x"]}, "expected the inputs x, bias, given x"),
        (None, FEED | {"x": FEED["x"].astype("f8")}, r"x.*f32.*f64"),
        (None, FEED | {"x": normal(2, 3, 7)}, r"x.*2x3x7"),
    ]:
        with pytest.raises(tenon.Error, match=cause):
            session.run(names, feed)


def test_the_options_of_a_session_apply_or_are_refused():
    options = tenon.onnx.SessionOptions()
    options.intra_op_num_threads = 3
    try:
        session_of(
            DENSE, sess_options=options, providers=["CUDAExecutionProvider", "CPUExecutionProvider"]
        )
        assert tenon.thread_count() == 3
    finally:
        tenon.set_thread_count(0)
    with pytest.raises(AttributeError, match="enable_profiling"):
        options.enable_profiling = True
    with pytest.raises(tenon.Error, match="none of CUDAExecutionProvider"):
        session_of(DENSE, providers=["CUDAExecutionProvider"])
    cpu, arena = "CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"}
    for chosen in {"providers": [(cpu, arena)]}, {"providers": [cpu], "provider_options": [arena]}:
        with pytest.raises(tenon.Error, match="has no options"):
            session_of(DENSE, **chosen)


def test_threads_share_a_session():
    session = session_of(DENSE)
    feeds = [FEED | {"x": normal(1 + number % 3, number, 8)} for number in range(40)]
    with ThreadPoolExecutor(4) as pool:
        for feed, (y,) in zip(
            feeds, pool.map(lambda feed: session.run(["y"], feed), feeds), strict=True
        ):
            np.testing.assert_allclose(y, feed["x"] @ W + feed["bias"], atol=1e-5)


def test_the_commands_take_a_model(cli, tmp_path):
    onnx.save(DENSE, model := tmp_path / "m.onnx")
    np.savez(inputs := tmp_path / "inputs.npz", **FEED)
    cli("compile", model, "-o", program := tmp_path / "m.tenon")
    assert "tensor<[batch]x[length]x8xf32>" in cli("inspect", program).stdout
    for file in model, program:
        cli("run", file, "--inputs", inputs, "-o", tmp_path / "outputs.npz")
        y = next(iter(np.load(tmp_path / "outputs.npz").values()))
        np.testing.assert_allclose(y, FEED["x"] @ W + FEED["bias"], atol=1e-5)
    assert "ms" in cli("bench", model, "--inputs", inputs, "--runs", 2).stdout
    np.testing.assert_array_equal(tenon.compile(model)(**FEED)[1], y.argmax(2))


def test_the_back_end_runs_a_node():
    (y,) = backend.run_node(onnx.helper.make_node("Neg", ["x"], ["y"]), [W])
    np.testing.assert_array_equal(y, -W)


def test_a_chain_of_shapes_is_arithmetic_on_sizes():
    model = model_of(
        """(float[batch, length, 6] x) => (float[?, ?] y, int64[?] places) {
          shape = Shape(x)
          batch = Gather(shape, first)
          length = Gather(shape, second)
          pairs = Mul(batch, length)
          rows = Mul(pairs, two)
          front = Unsqueeze(rows, axes)
          target = Concat<axis = 0>(front, rest)
          y = Reshape(x, target)
          places = Range(first, length, second)
        }""",
        first=0, second=1, two=2, axes=[0], rest=[-1],
    )  # fmt: skip
    before = tenon.compile_count()
    assert_agrees(model, [{"x": normal(b, n, 6)} for b, n in [(1, 1), (3, 5), (2, 64)]])
    assert tenon.compile_count() == before + 1


def test_one_name_for_sizes_that_differ_gets_another_compile():
    model = model_of("(float[n] a, float[n] b) => (float[?] y) { y = Concat<axis = 0>(a, b) }")
    assert_agrees(model, [{"a": normal(3), "b": normal(n)} for n in (3, 5)])


def test_an_input_that_gives_a_shape_gets_a_compile_for_each_value(tmp_path):
    model = model_of("(float[12] x, int64[2] shape) => (float[?, ?] y) { y = Reshape(x, shape) }")
    feeds = [{"x": normal(12), "shape": np.array(shape)} for shape in [(3, 4), (-1, 6), (3, 4)]]
    assert_agrees(model, feeds).program.specialize(**feeds[0]).save(tmp_path / "m.tenon")
    with pytest.raises(tenon.CheckError, match=r"compiled for the value 3.*given -1"):
        tenon.load(tmp_path / "m.tenon")(**feeds[1])


def test_an_index_out_of_range_is_an_error():
    model = model_of("(int64[n] i) => (float[n, 6] y) { [lookup] y = Gather(w, i) }", w=W)
    session = assert_agrees(model, [{"i": np.array([-8, 7, 0])}])
    with pytest.raises(tenon.CheckError, match=r"lookup.*index 8, but the dimension has size 8"):
        session.run(None, {"i": np.array([0, 8])})


def test_a_function_gets_its_attributes():
    function = """<domain: "local", opset_import: ["": 21]>
      Leak<slope: float = 0.5>(x) => (y) { y = LeakyRelu<alpha: float = @slope>(x) }"""
    graph = "(float[n] x) => (float[n] y) { t = local.Leak<slope = 0.25>(x) y = local.Leak(t) }"
    (y,) = session_of(model_of(graph, functions=function)).run(None, {"x": np.float32([-8, 8])})
    assert y.tolist() == [-1, 8]


BRANCHES = {
    "alike": ("t = Neg(x)", "e = Exp(x)"),
    "of other sizes": ("t = Concat<axis = 0>(x, x)", "e = Abs(x)"),
    "with a check": ("t = Neg(x)", "far = Cast<to = 7>(x) e = Gather(x, far)"),
}


@pytest.mark.parametrize("kind", BRANCHES)
def test_a_branch_on_values(kind):
    model = model_of(f"""(float[n] x) => (float[?] y) {{
      total = ReduceSum<keepdims = 0>(x)
      zero = Constant<value_float = 0.0>()
      is_positive = Greater(total, zero)
      y = If<then_branch = a () => (float[?] t) {{ {BRANCHES[kind][0]} }},
             else_branch = b () => (float[?] e) {{ {BRANCHES[kind][1]} }}>(is_positive)
    }}""")
    assert_agrees(model, [{"x": np.float32(x)} for x in ([50, 2, 3], [-1, -2], [7])])


def test_a_loop_that_ends_on_a_value_stacks_its_rows():
    model = model_of(
        """(float[n] x) => (float[n] last, float[?, n] rows) {
          last, rows = Loop<body = b (int64 i, bool c, float[n] v)
              => (bool on, float[n] next, float[n] row) {
            next = Add(v, v)
            row = Neg(v)
            most = ReduceMax<keepdims = 0>(next)
            on = Less(most, limit)
          }>(trips, yes, x)
        }""",
        trips=9, yes=True, limit=np.float32(100),
    )  # fmt: skip
    assert_agrees(model, [{"x": np.float32(x)} for x in ([1, 3], [200], [0, -1, -2])])


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
def test_a_recurrent_op_at_any_length(op, gates):
    model = model_of(
        f"""(float[length, batch, 5] x, int32[batch] lengths)
            => (float[?, ?, ?, ?] y, float[?, ?, ?] h) {{
          y, h = {op}<hidden_size = 7, direction = "bidirectional">(x, w, r, b, lengths)
        }}""",
        w=normal(2, 7 * gates, 5), r=normal(2, 7 * gates, 7) / 4, b=normal(2, 14 * gates),
    )  # fmt: skip
    lengths = [[1], [9, 4, 1]]
    feeds = [{"x": normal(each[0], len(each), 5), "lengths": np.int32(each)} for each in lengths]
    assert_agrees(model, feeds)


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.project = torch.nn.LayerNorm(32), torch.nn.Linear(32, 96)

    def forward(self, x, mask):
        heads = self.project(self.norm(x)).unflatten(2, (3, 2, 16)).permute(2, 0, 3, 1, 4)
        seen = torch.nn.functional.scaled_dot_product_attention(*heads, mask[:, None, None])
        return torch.nn.functional.gelu(seen.transpose(1, 2).flatten(2))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("opset", [14, 20])
def test_exported_attention_reaches_the_fused_kernel(opset, tmp_path):
    def feed(batch, length):
        mask = np.arange(length) < np.arange(length, length - batch, -1)[:, None]
        return {"x": normal(batch, length, 32), "mask": mask}

    torch.manual_seed(0)
    example, axes = feed(2, 5), {0: "batch", 1: "length"}
    torch.onnx.export(
        Block(),
        tuple(map(torch.from_numpy, example.values())),
        path := tmp_path / "m.onnx",
        input_names=list(example),
        dynamic_axes=dict.fromkeys(example, axes),
        opset_version=opset,
        dynamo=False,
    )
    # In the last, a row sees no key.
    assert_agrees(onnx.load(path), [feed(1, 1), feed(3, 70), feed(3, 2)])
    assert "ttir.attend" in ir_after("prepare", onnx.load(path), tmp_path / "ir")


def test_f16_is_rounded_only_where_the_model_asks():
    model = model_of("""(float16[n] x, float[n] wide) => (float16[n] kept, float16[n] lost) {
      one = Constant<value = float16 {15360}>()
      more = Add(x, one)
      kept = Sub(more, one)
      narrow = Cast<to = 10>(wide)
      lost = Sub(narrow, one)
    }""")
    tiny = np.float32([2**-14])
    kept, lost = session_of(model).run(None, {"x": tiny.astype("f2"), "wide": tiny + 1})
    assert (kept[0], lost[0]) == (2**-14, 0)


def test_weights_that_are_nan_become_zeros_in_fused_attention(tmp_path):
    model = model_of(
        """(float[2, n, 8] q, float[2, 8, n] k, float[2, n, n] bias) => (float[2, n, 8] y) {
          products = MatMul(q, k)
          scores = Add(products, bias)
          weights = Softmax(scores)
          is_nan = IsNaN(weights)
          safe = Where(is_nan, zero, weights)
          y = MatMul(safe, q)
        }""",
        zero=np.float32(0),
    )
    feeds = [
        {"q": normal(2, n, 8), "k": normal(2, 8, n), "bias": normal(2, n, n)} for n in (4, 300)
    ]
    for feed in feeds:
        feed["bias"][0, 0], feed["bias"][0, 1, 2], feed["bias"][0, 2, -1] = -np.inf, np.nan, np.inf
    assert not assert_agrees(model, feeds).run(None, feeds[1])[0][0, :3].any()
    assert "ttir.attend" in ir_after("prepare", model, tmp_path)


@pytest.mark.parametrize("seed", ["", ", seed = 1.0"])
def test_random_numbers_repeat_only_in_another_session_with_a_seed(seed):
    model = model_of(
        f"""() => (float[3, 50] rows) {{
          rows = Loop<body = b (int64 i, bool c) => (bool c, float[50] row) {{
            row = RandomNormal<shape = [50] {seed}>()
          }}>(trips, "")
        }}""",
        trips=3,
    )
    one, other = session_of(model), session_of(model)
    first, second = one.run(None, {})[0], one.run(None, {})[0]
    assert len({row.tobytes() for row in [*first, *second]}) == 6
    assert np.array_equal(other.run(None, {})[0], first) == bool(seed)


@pytest.mark.parametrize("keys", ["4", "n"])
def test_a_short_mask_hides_the_later_keys(keys):
    graph = f"""(float[1, 1, 1, 2] q, float[1, 1, {keys}, 2] k, float[1, 1] mask)
      => (float[1, 1, 1, 2] y) {{ y = Attention(q, k, k, mask) }}"""
    feed = {"q": normal(1, 1, 1, 2), "k": normal(1, 1, 4, 2), "mask": normal(1, 1)}
    (y,) = session_of(model_of(graph, opset=24)).run(None, feed)
    np.testing.assert_allclose(y, feed["k"][:, :, :1], rtol=1e-6)


@pytest.mark.parametrize("given", [{"start": [-9]}, {}], ids=["constant", "input"])
def test_a_backward_slice_from_before_the_start(given):
    graph = "(float[n] x, int64[1] start) => (float[?] y) { y = Slice(x, start, end, axes, steps) }"
    model = model_of(graph, end=[-99], axes=[0], steps=[-1], **given)
    feed = {} if given else {"start": np.array([-9])}
    assert_agrees(model, [feed | {"x": normal(n)} for n in (3, 12)])
