"""ONNX models whose sizes depend on values."""

import ctypes
import json

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tenon
from elements import ROOT
from onnx_helpers import assert_agrees, model_of, normal, reference, session_of

POSITIVES = model_of(
    """(float[n] x) => (float[?] y, float mean) {
      keep = Greater(x, zero)
      kept = Compress(x, keep)
      y = Sqrt(kept)
      mean = ReduceSum<keepdims = 0>(y)
    }""",
    zero=np.float32(0),
)
X = np.float32([4, -1, 9, 0, 16])


def test_one_saved_file_serves_every_count(cli, tmp_path):
    tenon.compile(POSITIVES.SerializeToString()).save(path := tmp_path / "m.tenon")
    for options in {}, {"mmap": True}:
        program = tenon.load(path, **options)
        for x in X, -abs(X), normal(1000):
            np.testing.assert_array_equal(program(x)[0], np.sqrt(x[x > 0]), strict=True)
    assert tenon.compile(POSITIVES.SerializeToString())(X[:0])[0].shape == (0,)
    with pytest.raises(tenon.Error, match="depend on the values"):
        program.call_into([np.zeros(3, "f4"), None], X)

    np.savez(inputs := tmp_path / "x.npz", x=X)
    cli("run", path, "--inputs", inputs, "-o", tmp_path / "y.npz")
    assert next(iter(np.load(tmp_path / "y.npz").values())).tolist() == [2, 3, 4]
    assert len(json.loads(cli("inspect", path, "--json").stdout)["stages"]) == 2
    assert "sqrt" in cli("profile", path, "--inputs", inputs, "--runs", 2).stdout
    assert "ms" in cli("bench", path, "--inputs", inputs, "--runs", 2).stdout


def test_c_gets_results_of_their_own_size(tmp_path):
    class Buffer(ctypes.Structure):
        _fields_ = (("data", ctypes.c_void_p), ("bytes", ctypes.c_size_t))

    tenon.compile(POSITIVES.SerializeToString(), shapes={"x": [5]}).save(
        path := tmp_path / "m.tenon"
    )
    c, pointer, size = ctypes.CDLL(ROOT / "build/lib/libtenon.so"), ctypes.c_void_p, ctypes.c_size_t
    c.tenon_load.restype = c.tenon_call.restype = pointer
    c.tenon_results_shape.restype = ctypes.POINTER(ctypes.c_int64)
    c.tenon_results_data.restype = ctypes.POINTER(ctypes.c_float)
    program = pointer(c.tenon_load(bytes(path), 0, ctypes.c_uint64(0)))
    results = pointer(c.tenon_call(program, ctypes.byref(Buffer(X.ctypes.data, X.nbytes)), size(1)))
    c.tenon_free(program)
    assert c.tenon_results_shape(results, size(0))[0] == 3
    assert c.tenon_results_data(results, size(0))[:3] == [2, 3, 4]
    assert not c.tenon_results_data(results, size(2))
    c.tenon_results_free(results)


def test_another_target_is_refused():
    with pytest.raises(tenon.Error, match="depend on values, which need the target cpu"):
        tenon.compile(POSITIVES.SerializeToString(), target="ttnn", shapes={"x": [5]})


SELECTIONS = model_of(
    """(int64[m, n] x, int64[1] k)
       => (int64[2, ?] places, int64[m, ?] top, int64[m, ?] where,
           int64[?] values, int64[?] firsts, int64[?] back, int64[?] counts) {
      places = NonZero(x)
      top, where = TopK(x, k)
      values, firsts, back, counts = Unique<sorted = 0>(x)
    }"""
)


@pytest.fixture(scope="module")
def selections():
    return session_of(SELECTIONS)


@settings(max_examples=40)
@given(st.integers(1, 5), st.integers(1, 40), st.integers(0, 9), st.floats(0, 1))
def test_selections_agree_without_another_compile(selections, rows, columns, spread, share):
    x = np.random.default_rng(spread).integers(-spread, spread + 1, (rows, columns))
    feed, before = {"x": x, "k": np.array([round(share * columns)])}, tenon.compile_count()
    for actual, expected in zip(
        selections.run(None, feed), reference(SELECTIONS, feed), strict=True
    ):
        np.testing.assert_array_equal(actual, expected, strict=True)
    assert tenon.compile_count() == before


def test_a_k_that_is_too_large_is_refused(selections):
    with pytest.raises(tenon.Error, match="TopK"):
        selections.run(None, {"x": np.ones((2, 3), "i8"), "k": np.array([4])})


@pytest.mark.parametrize("centered", [0, 1])
def test_a_detector_s_last_steps(centered):
    model = model_of(
        f"""(float[b, n, 4] boxes, float[b, c, n] scores) => (int64[?, 3] chosen, float[?] best) {{
          chosen = NonMaxSuppression<center_point_box = {centered}>(
              boxes, scores, most, overlap, least)
          best = GatherND(scores, chosen)
        }}""",
        most=[20], overlap=np.float32([0.3]), least=np.float32([0.5]),
    )  # fmt: skip
    feeds = [
        {"boxes": abs(normal(batch, count, 4)), "scores": normal(batch, classes, count) + shift}
        for batch, classes, count, shift in [(1, 1, 1, 5), (2, 3, 300, 0), (1, 4, 50, -9)]
    ]
    assert_agrees(model, feeds, tolerance=0)


def test_a_run_is_timed_and_compared_or_says_why_not(cli, tmp_path):
    onnx.save(POSITIVES, path := tmp_path / "m.onnx")
    assert "depend on values" in cli("diff", path, "--random", "--shape", "x=5", status=1).stderr


def guarded(test, if_true):
    return model_of(
        f"""(float[n] x) => (float total) {{
          keep = Greater(x, zero)
          kept = Compress(x, keep)
          count = Shape(kept)
          holds = {test}
          y = If<then_branch = a () => (t) {{ {if_true} }},
                 else_branch = b () => (e) {{ e = Identity(kept) }}>(holds)
          total = ReduceSum<keepdims = 0>(y)
        }}""",
        zero=np.float32(0), one=[1], two=[2], front=[0],
    )  # fmt: skip


def test_a_branch_that_is_not_taken_demands_nothing():
    session = session_of(guarded("Greater(count, two)", "t, places = TopK(kept, two)"))
    assert [session.run(None, {"x": X[:n]})[0] for n in (5, 3, 1)] == [25, 13, 4]


def test_a_rank_that_depends_on_values_is_refused_only_when_it_changes():
    session = session_of(guarded("Equal(count, one)", "t = Squeeze(kept, front)"))
    assert [session.run(None, {"x": x})[0] for x in (X, -abs(X))] == [29, 0]
    with pytest.raises(tenon.CheckError, match="a rank cannot depend on values"):
        session.run(None, {"x": X[:1]})
