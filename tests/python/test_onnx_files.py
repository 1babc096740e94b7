"""ONNX files that are unsupported, damaged, or spread over several files."""

import numpy as np
import onnx
import pytest

import tenon
from onnx_helpers import model_of, normal, session_of

W, X = normal(40, 30), normal(2, 40)
GRAPH = "(float[n, 40] x) => (float[n, 30] y) { y = MatMul(x, w) }"


def test_one_message_lists_every_unsupported_op():
    model = model_of("""(float[2] x, bool c) => (float[2] y) {
      [first] a = Frobnicate(x)
      [second] b = Frobnicate(a)
      [third] d = com.microsoft.Blend(b)
      y = If<then_branch = t () => (float[2] p) { [inner] p = SequenceAt(d, d) },
             else_branch = e () => (float[2] q) { q = Neg(d) }>(c)
    }""")
    with pytest.raises(tenon.Error) as refusal:
        session_of(model)
    lines = str(refusal.value).splitlines()[1:]
    expected = [
        ("Frobnicate", "first", "ai.onnx", "version 21", "1 more"),
        ("SequenceAt", "inner", "ai.onnx", "version 21"),
        ("Blend", "third", "com.microsoft", "version 1"),
    ]
    for line, words in zip(lines, expected, strict=True):
        assert all(word in line for word in words), line


REFUSED = {
    "`s`.*string": "(string[2] s) => (string[2] y) { y = Identity(s) }",
    "`s`.*a sequence": "(seq(float[2]) s) => (seq(float[2]) y) { y = Identity(s) }",
    "`s`.*a map": "(map(int64, float) s) => (map(int64, float) y) { y = Identity(s) }",
    "cycle": "(float[2] x) => (float[2] y) { a = Add(x, y) y = Neg(a) }",
    "`z`, which nothing": "(float[2] x) => (float[2] y) { y = Add(x, z) }",
    "`y` twice": "(float[2] x) => (float[2] y) { y = Neg(x) y = Abs(x) }",
    "MatMul.*3.*4": "(float[2, 3] x, float[4, 2] w) => (float[2, 2] y) { y = MatMul(x, w) }",
    "attribute `tilt` is not": "(float[2] x) => (float[2] y) { y = Relu<tilt = 1>(x) }",
    "its input 1 is not": "(float[2] x) => (float[2] y) { y = Relu(x, x) }",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_graph_is_refused_with_its_cause(cause):
    with pytest.raises(tenon.Error, match=cause):
        session_of(model_of(REFUSED[cause]))


def test_a_later_opset_and_a_recursive_function_are_refused():
    with pytest.raises(tenon.Error, match=r"version 99.*up to"):
        session_of(model_of(GRAPH, opset=99, w=W))
    endless = '<domain: "local", opset_import: ["local": 1]> F(x) => (y) { y = local.F(x) }'
    with pytest.raises(tenon.Error, match="calls itself"):
        session_of(model_of("(float x) => (float y) { y = local.F(x) }", functions=endless))


def test_nodes_may_come_in_any_order():
    model = model_of("(float[2] x) => (float[2] y) { y = Neg(a) a = Abs(x) }")
    assert session_of(model).run(None, {"x": np.float32([1, -2])})[0].tolist() == [-1, -2]


def test_a_truncated_file_and_a_tensor_of_the_wrong_size_are_refused():
    model = model_of(GRAPH, w=W)
    whole = model.SerializeToString()
    for length in 30, 100, len(whole) // 2, len(whole) - 1:
        with pytest.raises(tenon.Error, match="truncated"):
            tenon.compile(whole[:length])
    model.graph.initializer[0].dims[0] = 41
    with pytest.raises(tenon.Error, match=r"`w`.*take 4920 bytes, but its data has 4800"):
        session_of(model)


def save_apart(folder, location="w.bin", weights=W):
    """The model names `location`, but its data is always in w.bin."""
    folder.mkdir(parents=True, exist_ok=True)
    model = model_of(GRAPH, w=weights)
    tensor = model.graph.initializer[0]
    (folder / "w.bin").write_bytes(bytes(7) + tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, location, offset=7, length=W.nbytes)
    tensor.ClearField("raw_data")
    (folder / "m.onnx").write_bytes(model.SerializeToString())
    return folder / "m.onnx"


def test_external_data_is_read_from_any_working_directory(tmp_path, monkeypatch):
    save_apart(tmp_path / "model")
    for folder, path in (tmp_path, "model/m.onnx"), (tmp_path / "model", "m.onnx"):
        monkeypatch.chdir(folder)
        (y,) = tenon.onnx.InferenceSession(path).run(None, {"x": X})
        np.testing.assert_allclose(y, X @ W, atol=1e-5)


def test_the_links_of_hugging_face_s_cache_work(tmp_path):
    save_apart(tmp_path / "blobs")
    (snapshot := tmp_path / "snapshots/main").mkdir(parents=True)
    for name, blob in ("m.onnx", "1a"), ("w.bin", "2b"):
        (tmp_path / "blobs" / name).rename(tmp_path / "blobs" / blob)
        (snapshot / name).symlink_to(f"../../blobs/{blob}")
    np.testing.assert_allclose(tenon.compile(snapshot / "m.onnx")(x=X), X @ W, atol=1e-5)


@pytest.mark.parametrize(
    "location", ["../w.bin", "sub/../../w.bin", "ABSOLUTE", "link", "up/w.bin"]
)
def test_external_data_may_not_leave_the_folder(location, tmp_path):
    save_apart(tmp_path)
    path = save_apart(tmp_path / "model", location.replace("ABSOLUTE", str(tmp_path / "w.bin")))
    (tmp_path / "model/link").symlink_to("../w.bin")
    (tmp_path / "model/up").symlink_to("..")
    with pytest.raises(tenon.Error, match="the model's folder"):
        tenon.compile(path)


def test_missing_external_data_is_named(tmp_path, cli):
    path = save_apart(tmp_path)
    with pytest.raises(tenon.Error, match="give the model by its path"):
        tenon.compile(path.read_bytes())
    assert "w.bin" in cli("compile", path, "-o", tmp_path / "w.bin", status=1).stderr
    (tmp_path / "w.bin").write_bytes(bytes(100))
    with pytest.raises(tenon.Error, match=r"w\.bin is truncated"):
        tenon.compile(path)
    (tmp_path / "w.bin").unlink()
    with pytest.raises(tenon.Error, match=r"`w\.bin`, cannot be read: No such file"):
        tenon.compile(path)


def test_the_cache_sees_a_change_to_external_data(tmp_path, monkeypatch):
    monkeypatch.setenv("TENON_CACHE_MB", "10")
    monkeypatch.setenv("TENON_CACHE_DIR", str(tmp_path / "cache"))
    for weights in W, -W, W:
        path = save_apart(tmp_path / "model", weights=weights)
        np.testing.assert_allclose(tenon.compile(path)(x=X), X @ weights, atol=1e-5)
    assert any((tmp_path / "cache").iterdir())


def test_a_later_compile_never_mixes_two_versions_of_a_file(tmp_path):
    graph = "(float[n] a, float[n] b) => (float[?] y) { y = Concat<axis = 0>(a, b, w) }"
    onnx.save(model_of(graph, w=np.float32([1])), path := tmp_path / "m.onnx")
    program = tenon.compile(path)
    onnx.save(model_of(graph, w=np.float32([2])), path)
    assert program(normal(2), normal(2))[-1] == 1
    with pytest.raises(tenon.Error, match="has changed since it was loaded"):
        program(normal(2), normal(3))
