"""What a TOSA program has beyond its operators: control flow, variables, files and cast modes."""

import os

import numpy as np
import pytest
import scipy.ndimage

import tenon
from arm_reference import output_of, reference
from elements import TYPES, random_bits, special_values, tensor
from mlir_runner import through_linalg

ONE = '%one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>'
SCALARS = "(tensor<i32>, tensor<i32>)"

# Euclid's algorithm by subtraction, with the number of its steps.
GCD = f"""
func.func @main(%a: tensor<i32>, %b: tensor<i32>, %zero: tensor<i32>) -> {SCALARS} {{
  %r:3 = "tosa.while_loop"(%a, %b, %zero) ({{
  ^bb0(%x: tensor<i32>, %y: tensor<i32>, %n: tensor<i32>):
    %same = "tosa.equal"(%x, %y) : {SCALARS} -> tensor<i1>
    %differ = "tosa.logical_not"(%same) : (tensor<i1>) -> tensor<i1>
    "tosa.yield"(%differ) : (tensor<i1>) -> ()
  }}, {{
  ^bb0(%x: tensor<i32>, %y: tensor<i32>, %n: tensor<i32>):
    %above = "tosa.greater"(%x, %y) : {SCALARS} -> tensor<i1>
    %next:2 = "tosa.cond_if"(%above, %x, %y) ({{
    ^bb0(%p: tensor<i32>, %q: tensor<i32>):
      %d = "tosa.sub"(%p, %q) : {SCALARS} -> tensor<i32>
      "tosa.yield"(%d, %q) : {SCALARS} -> ()
    }}, {{
    ^bb0(%p: tensor<i32>, %q: tensor<i32>):
      %d = "tosa.sub"(%q, %p) : {SCALARS} -> tensor<i32>
      "tosa.yield"(%p, %d) : {SCALARS} -> ()
    }}) : (tensor<i1>, tensor<i32>, tensor<i32>) -> {SCALARS}
    {ONE}
    %m = "tosa.add"(%n, %one) : {SCALARS} -> tensor<i32>
    "tosa.yield"(%next#0, %next#1, %m) : (tensor<i32>, tensor<i32>, tensor<i32>) -> ()
  }}) : (tensor<i32>, tensor<i32>, tensor<i32>) -> (tensor<i32>, tensor<i32>, tensor<i32>)
  return %r#0, %r#2 : tensor<i32>, tensor<i32>
}}"""


@pytest.mark.parametrize("numbers", [(1071, 462, 0), (5, 5, 0)])
def test_control_flow(numbers, target):
    inputs = [np.array(x, np.int32) for x in numbers]
    results = tenon.compile(GCD, target=target)(*inputs)
    assert results[0] == np.gcd(*numbers[:2])
    assert list(results) == reference(GCD, inputs, results) == through_linalg(GCD, inputs, results)


TOTAL = f"""
"tosa.variable"() <{{sym_name = "total", var_shape = dense<> : tensor<0xindex>, type = i32,
                    initial_value = dense<100> : tensor<i32>}}> : () -> ()
func.func @main(%x: tensor<i32>) -> tensor<i32> {{
  %old = "tosa.variable_read"() <{{name = "total"}}> : () -> tensor<i32>
  %new = "tosa.add"(%old, %x) : {SCALARS} -> tensor<i32>
  "tosa.variable_write"(%new) <{{name = "total"}}> : (tensor<i32>) -> ()
  return %old : tensor<i32>
}}"""


@pytest.mark.parametrize("donate", [[], ["arg0"]])
def test_a_variable_lives_from_run_to_run(tmp_path, target, donate):
    program = tenon.compile(TOTAL, target=target, donate=donate)
    assert (len(program.inputs), len(program.results)) == (1, 1)
    assert [program(np.array(x, np.int32)) for x in (1, 20, 0)] == [100, 101, 121]
    assert reference(TOTAL, [np.array(1, np.int32)], [np.int32(0)]) == [100]
    program.save(tmp_path / "total.tenon")
    assert tenon.load(tmp_path / "total.tenon")(np.int32(5)) == 100


def test_variables_in_a_loops_condition_and_in_a_branch(target):
    source = f"""
    tosa.variable @tests : tensor<i32>
    func.func @main(%limit: tensor<i32>, %reset: tensor<i1>) -> tensor<i32> {{
      {ONE}
      "tosa.cond_if"(%reset) ({{
        tosa.variable_write @tests, %one : tensor<i32>
        "tosa.yield"() : () -> ()
      }}, {{
        "tosa.yield"() : () -> ()
      }}) : (tensor<i1>) -> ()
      %r = tosa.while_loop (%i = %one) : (tensor<i32>) -> tensor<i32> {{
        %old = tosa.variable_read @tests : tensor<i32>
        %new = tosa.add %old, %one : {SCALARS} -> tensor<i32>
        tosa.variable_write @tests, %new : tensor<i32>
        %below = tosa.greater %limit, %i : {SCALARS} -> tensor<i1>
        tosa.yield %below : tensor<i1>
      }} do {{
      ^bb0(%i: tensor<i32>):
        %next = tosa.add %i, %one : {SCALARS} -> tensor<i32>
        tosa.yield %next : tensor<i32>
      }}
      %count = tosa.variable_read @tests : tensor<i32>
      return %count : tensor<i32>
    }}"""
    program = tenon.compile(source, target=target)
    calls = [(4, False), (1, False), (3, True)]
    assert [program(np.int32(n), np.bool_(reset)) for n, reset in calls] == [4, 5, 4]


BATCHED = """
func.func @main(%x: tensor<?x2x3xf32>) -> tensor<?x1xf32> {
  %shape = tosa.const_shape {values = dense<[-1, 6]> : tensor<2xindex>} : () -> !tosa.shape<2>
  %flat = tosa.reshape %x, %shape : (tensor<?x2x3xf32>, !tosa.shape<2>) -> tensor<?x6xf32>
  %max = tosa.reduce_max %flat {axis = 1 : i32} : (tensor<?x6xf32>) -> tensor<?x1xf32>
  return %max : tensor<?x1xf32>
}"""


@pytest.mark.parametrize("version", range(7))
def test_each_version_of_bytecode(version):
    """With a resource, a region, and uses whose order the file records."""
    t = "tensor<2xi32>"
    source = f"""func.func @main(%x: {t} loc("x"), %p: tensor<i1>) -> {t} {{
      %w = "tosa.const"() <{{values = dense_resource<w> : {t}}}> : () -> {t}
      %a = tosa.sub %x, %w : ({t}, {t}) -> {t}
      %y = tosa.cond_if %p : tensor<i1> -> {t} {{
        %b = tosa.add %a, %x : ({t}, {t}) -> {t}
        tosa.yield %b : {t}
      }} else {{ tosa.yield %a : {t} }}
      return %y : {t}
    }} {{-# dialect_resources: {{ builtin: {{ w: "0x400000000100000002000000" }} }} #-}}"""
    flags = "--emit-bytecode", f"--emit-bytecode-version={version}"
    program = tenon.compile(output_of(["/usr/lib/llvm-22/bin/mlir-opt", *flags], source.encode()))
    assert program(np.int32([10, 20]), np.True_).tolist() == [19, 38]


@pytest.mark.parametrize("form", ["text", "bytecode"])
def test_dynamic_batch(form, rng):
    source = BATCHED.encode()
    if form == "bytecode":
        source = output_of(["/usr/lib/llvm-22/bin/mlir-opt", "--emit-bytecode"], source)
    program = tenon.compile(source)
    for batch in 1, 5:
        x = rng.standard_normal((batch, 2, 3), np.float32)
        np.testing.assert_array_equal(program(x), x.max((1, 2))[:, None])


def one_op(op, types, result):
    arguments = ", ".join(f"%a{i}: tensor<{t}>" for i, t in enumerate(types))
    operands = ", ".join(f"%a{i}" for i in range(len(types)))
    name, _, attributes = op.partition(" ")
    return f"""func.func @main({arguments}) -> tensor<{result}> {{
      %0 = tosa.{name} {operands} {attributes}
          : ({", ".join(f"tensor<{t}>" for t in types)}) -> tensor<{result}>
      return %0 : tensor<{result}>
    }}"""


def test_an_old_clamp_keeps_finite_bounds():
    clamp = "clamp {min_int = 0, max_int = 0, min_fp = -3.4e38 : f32, max_fp = 3.4e38 : f32}"
    result = tenon.compile(one_op(clamp, ["3xf16"], "3xf16"))(np.float16([-np.inf, 1, np.inf]))
    assert result.tolist() == [-65504, 1, 65504]


@pytest.mark.parametrize(
    ("op", "operands"),
    [
        ("reshape {new_shape = array<i64: 2, 2>}", 1),
        ("mul {shift = 0 : i8}", 2),
        ("matmul", 2),
        ("negate", 1),
        ("pad", 2),
        ("transpose", 2),
        ("fully_connected", 3),
        ("conv2d {pad = array<i64: 0, 0, 0, 0>}", 3),
    ],
)
def test_other_old_syntax_is_called_so(op, operands):
    source = one_op(op, ["2x2xf32"] * operands, "2x2xf32").replace("\n          :", " :")
    with pytest.raises(tenon.Error, match=r"predates TOSA 1\.0, as line 2 shows"):
        tenon.compile(source)


OLD_CONSTANT = '%c = "tosa.const"() <{value = dense<1.0> : tensor<f32>}> : () -> tensor<f32>'
UNARY = ": (tensor<f32>) -> tensor<f32>"


@pytest.mark.parametrize(
    "lines",
    [
        [OLD_CONSTANT],
        [f'%0 = "tosa.reduce_prod"(%x) <{{axis = 0 : i32}}> {UNARY}'],
        # MLIR's parser stops at each of these.
        [f'%0 = "tosa.resize"(%x) <{{mode = "BILINEAR"}}> {UNARY}'],
        ["%0 = tosa.variable.read @v : tensor<f32>"],
        [OLD_CONSTANT, f'%0 = "tosa.max_pool2d"(%x) {{kernel = [1, 1]}} {UNARY}'],
    ],
)
def test_the_first_old_op_is_named(lines, cli):
    source = "\n".join(["func.func @main(%x: tensor<f32>) {", *lines, "return }"])
    with pytest.raises(tenon.Error, match=r"predates TOSA 1\.0, as line 2 shows"):
        tenon.compile(source)
    assert "as line 2 shows" in cli(tool="tenon-opt", input=source, status=1).stderr


@pytest.mark.parametrize("op", ["add", "add {start = 1}", "nothing"])
def test_a_mistake_in_new_syntax_is_not(op):
    with pytest.raises(tenon.Error) as error:
        tenon.compile(one_op(op, ["2xf32", "3xf32"], "2xf32"))
    assert "predates" not in str(error.value)


POOL = "kernel = array<i64: 1, 2>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>"


@pytest.mark.parametrize(
    ("op", "attributes", "inputs", "ignoring"),
    [
        ("maximum", "", [[np.nan], [1]], np.float32([1])),
        ("minimum", "", [[1], [np.nan]], np.float32([1])),
        ("clamp", "min_val = 2.0 : f32, max_val = 3.0 : f32,", [[np.nan]], np.float32([2])),
        ("clamp", "min_fp = 2.0, max_fp = 3.0,", [[np.nan]], np.float32([2])),
        ("reduce_max", "axis = 0 : i32,", [[np.nan, 1]], np.float32([1])),
        ("reduce_min", "axis = 0 : i32,", [[np.nan, 1]], np.float32([1])),
        ("argmax", "axis = 1 : i32,", [[[np.nan, 1]]], np.int32([1])),
        ("max_pool2d", f"{POOL},", [[[[[np.nan], [1]]]]], np.float32([[[[1]]]])),
    ],
)
def test_a_nan_mode_in_quotes_is_honoured(op, attributes, inputs, ignoring):
    """MLIR 20 and 21 write it so."""
    inputs = [np.float32(x) for x in inputs]
    *types, result = (tensor(x).removeprefix("tensor<")[:-1] for x in [*inputs, ignoring])

    def run(mode):
        source = one_op(f"{op} {{{attributes} nan_mode = {mode}}}", types, result)
        return tenon.compile(source)(*inputs)

    np.testing.assert_array_equal(run('"IGNORE"'), ignoring)
    np.testing.assert_array_equal(run('"PROPAGATE"'), 0 if op == "argmax" else np.nan)
    for mistake in '"IGNORED"', "1":
        with pytest.raises(tenon.Error, match="nan_mode"):
            run(mistake)


@pytest.mark.parametrize(
    ("callee", "message"),
    [
        ("main", "is recursive, which is not supported: @main -> @main"),
        ("absent", "needs the body of @absent"),
    ],
)
def test_a_call_that_cannot_be_inlined(callee, message):
    source = f"""func.func private @absent(tensor<f32>) -> tensor<f32>
    func.func @main(%x: tensor<f32>) -> tensor<f32> {{
      %0 = tosa.abs %x {UNARY}
      %1 = call @{callee}(%0) {UNARY}
      return %1 : tensor<f32> }}"""
    with pytest.raises(tenon.Error, match=message):
        tenon.compile(source)


def test_each_call_has_its_own_shapes_and_keeps_48_bits(target):
    source = """func.func private @twice(%x: tensor<?xi48>) -> tensor<?xi48> {
      %0 = tosa.add %x, %x : (tensor<?xi48>, tensor<?xi48>) -> tensor<?xi48>
      return %0 : tensor<?xi48> }
    func.func @main(%a: tensor<?xi48>, %b: tensor<?xi48>) -> (tensor<?xi48>, tensor<?xi48>) {
      %0 = call @twice(%a) : (tensor<?xi48>) -> tensor<?xi48>
      %1 = call @twice(%b) : (tensor<?xi48>) -> tensor<?xi48>
      return %0, %1 : tensor<?xi48>, tensor<?xi48> }"""
    program = tenon.compile(source, shapes={"arg0": [1], "arg1": [2]}, target=target)
    first, second = program(np.int64([2**46]), np.int64([3, -4]))
    assert (first.tolist(), second.tolist()) == ([-(2**47)], [6, -8])


def test_quantized_types_are_their_storage(target):
    kind = "3x!quant.uniform<u8:f32, 0.5:128>"
    program = tenon.compile(one_op("reverse {axis = 0 : i32}", [kind], kind), target=target)
    assert program(np.uint8([1, 2, 255])).tolist() == [255, 2, 1]


def test_unpredictable_results_are_the_documented_ones(target):
    def run(op, result, *inputs):
        types = ["x".join([*map(str, np.shape(x)), "i32"]) for x in inputs]
        program = tenon.compile(one_op(op, types, result), target=target)
        return program(*map(np.int32, inputs)).ravel().tolist()

    assert run("intdiv", "2xi32", [7, -(2**31)], [0, -1]) == [-1, -(2**31)]
    assert run("add", "1xi32", [2**31 - 1], [1]) == [-(2**31)]
    assert run("logical_left_shift", "2xi32", [1, 1], [32, -1]) == [0, 0]
    assert run("gather", "1x2x1xi32", [[[4], [5], [6]]], [[-9, 3]]) == [4, 6]
    rows = [[[0], [0], [0]]], [[7, 1, 1]], [[[4], [5], [6]]]
    assert run("scatter", "1x3x1xi32", *rows) == [0, 6, 0]


def test_i48_has_48_bits(target):
    def run(op, *inputs, given="i48", dtype=np.int64):
        source = one_op(op, [f"1x{given}"] * len(inputs), "1xi48")
        return tenon.compile(source, target=target)(*(np.array([x], dtype) for x in inputs))[0]

    assert run("cast", 2**50 + 5, given="i64") == 5
    assert run("cast", 1e30, given="f32", dtype=np.float32) == 2**47 - 1
    assert run("add", 2**47 - 1, 1) == -(2**47)
    assert [run("clz", x) for x in (1, 0, -1)] == [47, 48, 0]
    assert run("logical_right_shift", -1, 40) == 255
    assert run("clamp {min_int = -9, max_int = 9, min_fp = 0.0, max_fp = 0.0}", 10) == 9
    resource = """func.func @main() -> tensor<2xi48> {
      %0 = "tosa.const"() <{values = dense_resource<b> : tensor<2xi48>}> : () -> tensor<2xi48>
      return %0 : tensor<2xi48> }
    {-# dialect_resources: {builtin: {b: "0x08000000050000000000FFFFFFFFFFFF"}} #-}"""
    assert tenon.compile(resource, target=target)().tolist() == [5, -1]


def test_inverted_old_bounds_beyond_the_type():
    clamp = "clamp {min_int = 300, max_int = 200, min_fp = 0.0, max_fp = 0.0}"
    with pytest.raises(tenon.Error, match="300 : i64 and 200 : i64"):
        tenon.compile(one_op(clamp, ["3xi8"], "3xi8"))


def test_a_batch_for_linalg():
    x = np.arange(12, dtype=np.float32).reshape(2, 2, 3)
    assert through_linalg(BATCHED, [x], [x[:, 0, :1]], "batch=2")[0].tolist() == [[5], [11]]


def cast_by_definition(x, dtype, mode):
    whole = np.trunc(x + np.copysign(np.float32(0.5), x)) if mode == "legacy" else np.rint(x)
    return np.clip(whole.astype(np.float64), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def batches_of_floats(rng, size):
    """With TENON_EXHAUSTIVE set, as by `make test-casts`, every f32."""
    if "TENON_EXHAUSTIVE" in os.environ:
        for start in range(0, 2**32, size):
            yield np.arange(start, start + size, dtype=np.uint32).view(np.float32)
        return
    halves = (rng.integers(-(2**17), 2**17, size // 4) / 2).astype(np.float32)
    near = [halves, np.nextafter(halves, np.inf), np.nextafter(halves, -np.inf)]
    single = np.dtype(np.float32)
    yield np.concatenate([special_values(single), *near, random_bits(rng, single, size)])[:size]


@pytest.mark.parametrize("mode", ["spec", "legacy"])
@pytest.mark.parametrize("to", ["i8", "i16", "i32"])
def test_casts_from_f32(to, mode, target, rng):
    size = 2**16
    source = one_op("cast", [f"{size}xf32"], f"{size}x{to}")
    program = tenon.compile(source, target=target, tosa_cast=mode)
    for x in batches_of_floats(rng, size):
        right = (program(x) == cast_by_definition(x, TYPES[to], mode)) | np.isnan(x)
        assert right.all(), x[~right]


def test_legacy_casts(cli, tmp_path):
    floats, integers = one_op("cast", ["3xf32"], "3xi8"), one_op("cast", ["2xi32"], "2xi8")
    x = np.float32([0.49999997, 2.5, -2.5])
    assert tenon.compile(floats, tosa_cast="legacy")(x).tolist() == [1, 3, -3]
    assert through_linalg(floats, [x], [x.astype("i1")], "cast=legacy")[0].tolist() == [1, 3, -3]
    (tmp_path / "m.mlir").write_text(integers)
    np.save(tmp_path / "x.npy", np.int32([300, -129]))
    for mode, expected in ("spec", [44, 127]), ("legacy", [127, -128]):
        cli("run", "m.mlir", "--input=x.npy", "--output=y.npy", f"--tosa-cast={mode}", cwd=tmp_path)
        assert np.load(tmp_path / "y.npy").tolist() == expected
    with pytest.raises(tenon.Error, match="the choices are spec and legacy"):
        tenon.compile(floats, tosa_cast="2021")


# As the converter of TFLite models writes a resize from 4x5 to 7x13 with aligned corners.
INT16_RESIZE = """func.func @main(%x: tensor<1x4x5x2xi16>) -> tensor<1x7x13x2xi16> {
  %scale = tosa.const_shape {values = dense<[4, 2, 6, 2]> : tensor<4xindex>} : () -> !tosa.shape<4>
  %none = tosa.const_shape {values = dense<0> : tensor<2xindex>} : () -> !tosa.shape<2>
  %wide = tosa.resize %x, %scale, %none, %none {mode = BILINEAR}
    : (tensor<1x4x5x2xi16>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>) -> tensor<1x7x13x2xi48>
  %multiplier = "tosa.const"() <{values = dense<21845> : tensor<1xi16>}> : () -> tensor<1xi16>
  %shift = "tosa.const"() <{values = dense<19> : tensor<1xi8>}> : () -> tensor<1xi8>
  %zero48 = "tosa.const"() <{values = dense<0> : tensor<1xi48>}> : () -> tensor<1xi48>
  %zero16 = "tosa.const"() <{values = dense<0> : tensor<1xi16>}> : () -> tensor<1xi16>
  %y = tosa.rescale %wide, %multiplier, %shift, %zero48, %zero16 {input_unsigned = false,
    output_unsigned = false, per_channel = false, rounding_mode = SINGLE_ROUND, scale32 = false}
    : (tensor<1x7x13x2xi48>, tensor<1xi16>, tensor<1xi8>, tensor<1xi48>, tensor<1xi16>)
    -> tensor<1x7x13x2xi16>
  return %y : tensor<1x7x13x2xi16>
}"""


def test_an_int16_resize_is_within_a_step_of_exact_interpolation(target, rng):
    x = rng.integers(-(2**15), 2**15, (1, 4, 5, 2), np.int16)
    exact = scipy.ndimage.zoom(x.astype(float), (1, 7 / 4, 13 / 5, 1), order=1)
    assert abs(tenon.compile(INT16_RESIZE, target=target)(x) - exact).max() < 1
