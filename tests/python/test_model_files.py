"""Models as users have them: text, portable bytecode and jax.export files, and their arguments."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export, lax
from jaxlib.mlir.dialects import stablehlo

import tenon

ADD = """func.func @main(%x: tensor<?x2xf32> loc("x"), %w: tensor<?x2xf32> loc("w")) \
-> tensor<?x2xf32> {
  %0 = stablehlo.add %x, %w : tensor<?x2xf32>
  return %0 : tensor<?x2xf32>
}
"""
X = np.arange(6, dtype="f4").reshape(3, 2)


def assert_same(actual, expected):
    for a, e in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert (a.shape, a.dtype) == (e.shape, e.dtype)
        np.testing.assert_allclose(a.astype("f8"), np.asarray(e, "f8"), rtol=1e-5, atol=1e-5)


def many_ops(x, w, rows):
    """Has an op with each kind of attribute that VHLO spells in its own way."""
    y = lax.conv_general_dilated(x, w, (2, 1), ((1, 0), (0, 1)), rhs_dilation=(1, 2))
    y = lax.reduce_window(y, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 1, 1), "SAME")
    y = jnp.einsum("bchw,bchv->cwv", y, jnp.exp(y / 9))[:, ::2, 1:].reshape(4, -1)
    y = jnp.where(np.arange(y.shape[1]) % 3 == 0, y, jnp.pad(y, ((0, 0), (1, 0)))[::-1, :-1])
    y = lax.fori_loop(0, 2, lambda _, y: y.at[rows].add(y[rows + 1]), y)
    return jnp.sort(y, 1), jnp.argmax(y, 0), jnp.concatenate([y, y]).astype(jnp.bfloat16) > 0


@pytest.fixture(scope="module")
def sample():
    rng = np.random.default_rng(0)
    x, w = rng.random((2, 3, 7, 6), "f4"), rng.random((4, 3, 3, 2), "f4")
    inputs = x, w, np.array([2, 0], "i4")
    return export.export(jax.jit(many_ops))(*inputs), inputs, many_ops(*inputs)


@pytest.mark.parametrize("form", ["text", "bytecode", "export"])
def test_each_form_of_an_export(sample, form):
    exported, inputs, expected = sample
    model = {
        "text": exported.mlir_module(),
        "bytecode": exported.mlir_module_serialized,
        "export": exported.serialize(),
    }[form]
    program = tenon.compile(model)
    assert [argument.name for argument in program.inputs] == ["x", "w", "rows"]
    assert_same(program(*inputs), expected)


@pytest.mark.parametrize("version", ["0.9.0", "0.15.0", "1.0.0", "1.6.0", "current"])
def test_vhlo_versions(sample, version):
    exported, inputs, expected = sample
    version = stablehlo.get_current_version() if version == "current" else version
    model = stablehlo.serialize_portable_artifact_str(exported.mlir_module(), version)
    assert_same(tenon.compile(model)(*inputs), expected)


@pytest.mark.parametrize(
    ("producer", "message"),
    [
        (b"StableHLO_v9.99.0", "VHLO version 9.99.0, but Tenon reads 0.9.0 to 1.27.0"),
        (b"MLIR22.0.0git", "bytecode from `MLIR22.0.0git`, which is not portable"),
    ],
)
def test_other_bytecode_is_refused_by_name(sample, producer, message):
    model = re.sub(rb"StableHLO_v[\d.]+", producer, sample[0].mlir_module_serialized, count=1)
    with pytest.raises(tenon.Error, match=message):
        tenon.compile(model)


def test_truncated_files_are_refused(sample):
    exported, inputs, expected = sample
    bytecode = exported.mlir_module_serialized
    for model in bytecode, exported.serialize():
        for length in range(0, len(model), 97):
            try:
                program = tenon.compile(model[:length])
            except tenon.Error as error:
                assert "<bytes>" in str(error)
            else:
                # An export ends with names and trees that are of use only to Python.
                assert bytecode in model[:length]
                assert_same(program(*inputs), expected)


def test_a_vast_count_anywhere_in_bytecode_is_an_error():
    bytecode = export.export(jax.jit(jnp.sort))(X).mlir_module_serialized
    messages = set()
    for at in range(len(bytecode)):
        with pytest.raises(tenon.Error) as error:
            tenon.compile(bytecode[:at] + b"\0" + b"\x7f" * 8 + bytecode[at + 9 :], entry="none")
        messages.add(str(error.value).rpartition(": ")[2])
    assert {"an index is out of range", "a list is longer than the bytes that hold it"} <= messages


@pytest.mark.parametrize("form", ["mlir_module", "serialize"])
def test_constants_of_each_kind(rng, form):
    constants = [
        *(rng.random(size) < 0.5 for size in (1, 3, 8, 9, (13, 11))),
        *(np.full(size, value) for size in (2, 20) for value in (False, True)),
        np.array([-8, 7, 1], jnp.int4),
        np.array([1.5, -448], jnp.float8_e4m3fn),
        np.array([1 + 2j, -3j], "c8"),
        rng.random(20000, "f4"),
    ]
    exported = export.export(jax.jit(lambda: [jnp.asarray(c) for c in constants]))()
    program = tenon.compile(getattr(exported, form)())
    for actual, expected in zip(program(), constants, strict=True):
        np.testing.assert_array_equal(actual, expected, strict=True)


def test_an_export_takes_the_python_functions_arguments():
    def function(unused, x, key):
        return lax.platform_dependent(x, cpu=lambda x: x + 1, default=lambda x: x - 1)

    key = jax.random.key(0)
    exported = export.export(jax.jit(function), platforms=["tpu", "cpu"])(np.int8(0), X, key)
    program = tenon.compile(exported.serialize())
    assert_same(program(np.int8(0), X, np.asarray(jax.random.key_data(key))), X + 1)


def test_sharding_constraints_in_bytecode():
    mesh = jax.sharding.Mesh(jax.devices()[:1], "rows")
    rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))
    exported = export.export(jax.jit(lambda x: lax.with_sharding_constraint(x * 2, rows)))(X)
    assert_same(tenon.compile(exported.serialize())(X), X * 2)


def symbolic(x, y):
    z = jnp.concatenate([x, y.reshape(-1, 4)])[1:] + jnp.arange(3 * x.shape[0] - 1)[:, None]
    return jnp.pad(z, ((0, x.shape[0]), (0, 0))).mean(0), lax.top_k(z, 2)[0], jnp.cumsum(y)


@pytest.fixture(scope="module")
def polymorphic():
    shapes = export.symbolic_args_specs(
        (np.zeros((1, 4), "f4"), np.zeros(8, "f4")), ("b, 4", "8*b")
    )
    return export.export(jax.jit(symbolic))(*shapes).serialize()


def test_symbolic_shapes(polymorphic, target, rng):
    program = tenon.compile(polymorphic, target=target)
    for b in 1, 5:
        x, y = rng.random((b, 4), "f4"), rng.random(8 * b, "f4")
        assert_same(program(x=x, y=y), symbolic(x, y))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: lax.top_k(x.T, x.shape[0] - 1),
        lambda x: lax.approx_max_k(x, x.shape[0] - 1, reduction_dimension=0),
        lambda x: lax.rng_bit_generator(jnp.arange(4, dtype="u4"), x.shape, algorithm=1),
        lambda x: jnp.linalg.solve(x[:, :, None] * x[:, None] + jnp.eye(4), x[..., None]),
    ],
    ids=["top_k", "approx_max_k", "rng_bit_generator", "solve"],
)
def test_symbolic_sizes_in_custom_calls(function, rng):
    shape = export.symbolic_shape("b, 4", constraints=["b >= 2"])
    exported = export.export(jax.jit(function))(jax.ShapeDtypeStruct(shape, "f4"))
    x = rng.random((3, 4), "f4")
    assert_same(tenon.compile(exported.serialize())(x), exported.call(x))


def test_shape_assertions(polymorphic):
    with pytest.raises(tenon.Error, match=r"inconsistency .* \(= 9\) .* '8\*b' \(= 16\)"):
        tenon.compile(polymorphic, shapes={"x": (2, 4), "y": (9,)})


def test_shapes_on_the_command_line(cli, tmp_path):
    model, x, y = tmp_path / "add.mlir", tmp_path / "x.npy", tmp_path / "y.npy"
    model.write_text(ADD)
    np.save(x, X)
    cli("run", model, "--input", x, "--input", x, "--output", y)
    assert_same(np.load(y), X + X)
    output = tmp_path / "add.tenon"
    flags = "--shape", "x=3x2", "--target", "ttnn"
    error = cli("compile", model, "-o", output, *flags, status=1).stderr
    assert "arg1 (w) is tensor<?x2xf32> and needs a shape" in error
    assert not output.exists()
    cli("compile", model, "-o", output, "--shape", "x=3x2", "--shape", "arg1=3x2")
    assert_same(tenon.load(output)(X, X), X + X)


@pytest.mark.parametrize("name", ["w", "arg1"])
def test_a_weight_gives_its_shape_and_is_copied(name):
    weight = np.ones((300, 2), "f4")
    program = tenon.compile(ADD, {name: weight}, shapes={"x": (300, 2)})
    weight[:] = 5
    assert_same(program(weight), weight + 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weights": {"v": X}}, "weight `v` is not an argument of the model, which has arg0 (x), "),
        ({"weights": {"w": X.T}}, "arg1 (w): expected tensor<?x2xf32>, given a weight of shape"),
        ({"weights": {"w": X.astype("f8")}}, "given a weight of tensor<3x2xf64>"),
        ({"weights": {"w": X, "arg1": X}}, "arg1 (w) is given twice"),
        ({"weights": {"w": X}, "donate": ["w"]}, "arg1 (w) is a weight, so it cannot be donated"),
        ({"shapes": {"x": (3, 2), "w": (3,)}}, "expected tensor<?x2xf32>, given the shape [3]"),
        ({"shapes": {"x": (3, 2), "w": (4, 2)}}, "<string>:2:8: 'stablehlo.add' op"),
        ({"shapes": {"x": (3, 2), "w": (3, 2)}, "donate": ["y"]}, "`y` is not an argument"),
        ({"entry": "other"}, "the model has no function `other`, only main"),
    ],
)
def test_options_that_do_not_fit(options, message):
    with pytest.raises(tenon.Error, match=re.escape(message)):
        tenon.compile(ADD, **{"shapes": {"x": (3, 2)}} | options)


def test_the_entry():
    def model(*heads):
        body = "() -> tensor<i32> {{\n%0 = stablehlo.constant dense<{}> : tensor<i32>\n"
        body += "return %0 : tensor<i32> }}\n"
        return "".join(f"func.func {head}{body.format(n)}" for n, head in enumerate(heads))

    assert tenon.compile(model("@f", "@main"))() == 1
    assert tenon.compile(model("private @f", "@g"))() == 1
    assert tenon.compile(model("private @f", "@main"), entry="f")() == 0
    with pytest.raises(tenon.Error, match="no `main`; choose an entry from f, g"):
        tenon.compile(model("@f", "@g"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_as_editors_save_it(encoding):
    assert_same(tenon.compile(ADD.replace("\n", "\r\n").encode(encoding))(X, X), X + X)


RESOURCE = """func.func @main() -> tensor<2xi16> {
  %0 = stablehlo.constant dense_resource<w> : tensor<2xi16> loc("train.py":7:3)
  return %0 : tensor<2xi16>
}
"""


def test_dense_resources():
    text = RESOURCE + '{-# dialect_resources: { builtin: { w: "0x020000000100FEFF" } } #-}'
    assert_same(tenon.compile(text)(), np.array([1, -2], "i2"))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RESOURCE, r"^<string>:2:8: .* has 0 for the resource `w` \(from train.py:7:3\)$"),
        ("", "<string>: this is an empty file"),
        ("// Nothing.", "<string>: the model has no function"),
        ("module attributes {a = " + "[" * 100000, "<string>:1:223: brackets are nested more than"),
        (b"\x93BYTES\x01\x00", "<bytes>: this is not MLIR text"),
    ],
    ids=["elided resource", "empty", "no function", "deep", "binary"],
)
def test_bad_models(model, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.compile(model)
