"""The collectives of StableHLO, `shard_map` and tt-mlir, on real ranks, against NumPy and JAX."""

import functools
import re

import jax
import jax.extend.mlir.ir
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import AbstractMesh, AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from numpy.testing import assert_allclose, assert_array_equal

import tenon
from elements import NAMES, TYPES, random_bits, random_values, tensor
from ranks import call, call_all, mpirun, needs_mpi

pytestmark = needs_mpi

CHANNEL = "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>"
ADD = "%r = stablehlo.add %a, %b : S"


def groups(rows, name="replica_groups"):
    return f"{name} = dense<{rows}> : tensor<{len(rows)}x{len(rows[0])}xi64>"


def one_op(name, operands, result, attributes, body="", module=""):
    if body:
        body = f"({{ ^bb0(%a: S, %b: S): {body} stablehlo.return %r : S }})"
        body = re.sub(r"\bS\b", f"tensor<{NAMES[result.dtype]}>", body)
    arguments = ", ".join(f"%x{i}: {tensor(x)}" for i, x in enumerate(operands))
    names, types = (
        ", ".join(f"%x{i}" for i in range(len(operands))),
        ", ".join(map(tensor, operands)),
    )
    return f"""module attributes {{{module}}} {{
      func.func @main({arguments}) -> {tensor(result)} {{
        %y = "{name}"({names}) {body} {{{attributes}}} : ({types}) -> {tensor(result)}
        return %y : {tensor(result)} }} }}"""


def check(cases, target="cpu", compare=None):
    """A case is the op, each rank's operands and result, and the other arguments of `one_op`."""
    calls = []
    for name, operands, expected, *rest in cases:
        operands = [x if isinstance(x, tuple) else (x,) for x in operands]
        calls.append(
            (tenon.compile(one_op(name, operands[0], expected[0], *rest), target=target), operands)
        )
    for case, results in zip(cases, call_all(calls), strict=True):
        for actual, wanted in zip(results, case[2], strict=True):
            assert tensor(actual) == tensor(wanted)
            if compare:
                compare(actual, wanted)
            else:
                assert actual.tobytes() == wanted.tobytes(), (case[0], case[3], actual, wanted)


def test_every_type_moves_bit_for_bit(rng, target):
    cases = []
    for dtype in TYPES.values():
        draw = random_values if dtype.kind == "c" else random_bits
        x, zero = [draw(rng, dtype, (2, 3)) for _ in range(3)], np.zeros((2, 3), dtype)
        order = groups([[2, 0, 1]])
        swapped = {r: np.vstack([x[s][:, [i]] for s in (2, 0, 1)]) for i, r in enumerate((2, 0, 1))}
        swap = f"{order}, split_dimension = 1, concat_dimension = 0, split_count = 3"
        zero[...] = np.zeros(1, f"V{dtype.itemsize}").view(dtype)
        cases += [
            (
                "stablehlo.all_gather",
                x,
                [np.hstack([x[2], x[0], x[1]])] * 3,
                f"{order}, all_gather_dim = 1",
            ),
            ("stablehlo.all_to_all", x, [swapped[r] for r in range(3)], swap),
            ("stablehlo.collective_broadcast", x, [x[2], zero, x[2]], groups([[2, 0]])),
            (
                "stablehlo.collective_permute",
                x,
                [zero, x[0], x[2]],
                groups([[0, 1], [2, 2]], "source_target_pairs"),
            ),
        ]
    check(cases, target)


@pytest.mark.parametrize("size", [6, 30_001], ids=["gathered", "scattered"])
def test_reductions_fold_in_the_order_of_the_group(rng, target, size):
    cases, order = [], groups([[1, 2, 0]])
    for name in "f32", "bf16", "f64", "i8", "f8E5M2", "complex<f32>":
        x = [random_values(rng, TYPES[name], (3, size)) for _ in range(3)]
        total, zero = x[1] + x[2] + x[0], np.zeros_like(x[0])
        cases += [
            ("stablehlo.all_reduce", x, [total] * 3, order, ADD),
            ("stablehlo.all_reduce", [y[0] for y in x], [total[0]] * 3, order, ADD),
            (
                "stablehlo.all_reduce",
                x,
                [x[2] + x[0], x[1], x[2] + x[0]],
                groups([[2, 0], [1, -1]]),
                ADD,
            ),
            (
                "stablehlo.reduce_scatter",
                x,
                [total[[i]] for i in (2, 0, 1)],
                f"{order}, scatter_dimension = 0",
                ADD,
            ),
            ("stablehlo.collective_reduce", x, [zero, total, zero], order, ADD),
        ]
    check(cases, target)


def test_any_region_and_a_root_that_is_computed(rng):
    x = [rng.integers(1, 60, 5, np.int8) * np.int8(2) for _ in range(3)]
    euclid = """%zero = stablehlo.constant dense<0> : S
      %r, %_ = stablehlo.while(%p = %a, %q = %b) : S, S cond {
        %go = stablehlo.compare NE, %q, %zero : (S, S) -> tensor<i1>
        stablehlo.return %go : tensor<i1>
      } do {
        %rest = stablehlo.remainder %p, %q : S
        stablehlo.return %q, %rest : S, S
      }"""
    every, rooted = groups([[0, 1, 2]]), [(y, np.int32([2])) for y in x]
    wide = sum(y.astype(np.int32) for y in x)
    check(
        [
            ("stablehlo.all_reduce", x, [functools.reduce(np.gcd, x)] * 3, every, euclid),
            ("stablehlo.all_reduce", x, [wide] * 3, every, ADD),
            (
                "stablehlo.collective_reduce",
                rooted,
                [0 * wide, 0 * wide, wide],
                f"{every}, has_dynamic_root",
                ADD,
            ),
            ("stablehlo.collective_broadcast", rooted, [x[2]] * 3, f"{every}, has_dynamic_root"),
        ]
    )


def test_the_grid_of_replicas_and_partitions():
    grid, x = "mhlo.num_replicas = 2, mhlo.num_partitions = 2", list(np.int32([[0], [1], [2], [3]]))
    gather = "all_gather_dim = 0, "
    cases = [
        ("all_gather", [[0, 2], [1, 3]] * 2, gather + groups([[0, 1]])),
        ("all_gather", [[2, 0, 3, 1]] * 4, f"{gather}{groups([[1, 0]])}, {CHANNEL}"),
        (
            "all_gather",
            [[3, 0], [1, 2], [1, 2], [3, 0]],
            f"{gather}{groups([[3, 0], [1, 2]])}, {CHANNEL}, use_global_device_ids",
        ),
        ("collective_broadcast", [[1], [1], [3], [3]], f"{groups([[1, 0]])}, {CHANNEL}"),
    ]
    cases = [(f"stablehlo.{op}", x, np.int32(y), text, "", grid) for op, y, text in cases]
    for name, ids in ("replica", [0, 0, 1, 1]), ("partition", [0, 1, 0, 1]):
        cases.append((f"stablehlo.{name}_id", [()] * 4, np.uint32(ids), "", "", grid))
    check(cases)


X = np.zeros((4, 3), np.float32)


@pytest.mark.parametrize(
    ("name", "attributes", "message"),
    [
        ("all_gather", f"all_gather_dim = 2, {groups([[0, 1]])}", "all_gather_dim"),
        ("all_gather", f"all_gather_dim = 0, {groups([[0, 1]])}", "declared to give"),
        ("all_gather", f"all_gather_dim = 0, {groups([[0, 1], [2, -1]])}", "of one size"),
        ("all_reduce", groups([[0, 1], [1, 2]]), "holds 1 twice"),
        ("all_reduce", groups([[0, 2]]), "the size of replica_groups"),
        ("all_reduce", groups([[0, 70000]]), "the limit on their number is 65536"),
        ("all_reduce", f"{groups([[0, 1]])}, use_global_device_ids", "needs a channel"),
        ("reduce_scatter", f"scatter_dimension = 1, {groups([[0, 1]])}", "multiple of 2"),
        ("collective_permute", groups([[0, 1], [2, 1]], "source_target_pairs"), "holds 1 twice"),
    ],
)
def test_bad_collectives(name, attributes, message):
    with pytest.raises(tenon.Error, match=message):
        tenon.compile(one_op(f"stablehlo.{name}", [X], X, attributes, ADD * ("reduce" in name)))


MESH = AbstractMesh((2, 2), ("a", "b"))


def shards(x, w):
    def ring(carry, _):
        return jax.lax.ppermute(carry, "a", [(0, 1), (1, 0)]) * 2, None

    y = jax.lax.psum(x @ w, "b") + jax.lax.axis_index("a")
    swapped = jax.lax.all_to_all(jax.lax.scan(ring, x, length=3)[0], "b", 0, 1, tiled=True)
    return y, swapped, jax.lax.psum_scatter(x, "a", tiled=True), jax.lax.pmax(x, ("a", "b"))


MAPPED = jax.shard_map(
    shards,
    mesh=MESH,
    in_specs=(P("a", "b"), P("b")),
    out_specs=(P("a"), P(("b", "a")), P("a", "b"), P()),
)


def by_numpy(x, w):
    block = [np.split(rows, 2, 1) for rows in np.split(x, 2)]
    swapped = [8 * np.split(np.hstack(block[1 - a]), 2)[b] for b in (0, 1) for a in (0, 1)]
    return x @ w + [[0], [0], [1], [1]], np.vstack(swapped), x[:2] + x[2:], np.max(block, (0, 1))


@pytest.fixture
def operands(rng):
    return rng.integers(9, size=(4, 6)).astype("f4"), rng.integers(9, size=(6, 5)).astype("f4")


def test_shard_map_in_each_form(operands, target):
    exported = jax.export.export(jax.jit(MAPPED))(*operands)
    with jax._src.interpreters.mlir.make_ir_context():
        module = jax.extend.mlir.ir.Module.parse(exported.mlir_module())
        generic = module.operation.get_asm(print_generic_op_form=True)
    forms = exported.serialize(), exported.mlir_module_serialized, exported.mlir_module(), generic
    with jax._src.config.use_shardy_partitioner(False):
        forms += (jax.export.export(jax.jit(MAPPED))(*operands).serialize(),)
    for ranks in call_all([(tenon.compile(x, target=target), [operands] * 4) for x in forms]):
        for results in ranks:
            for actual, expected in zip(results, by_numpy(*operands), strict=True):
                assert_array_equal(actual, expected)


def test_local_shards_beside_a_whole_weight(operands):
    x, w = operands
    source = jax.export.export(jax.jit(MAPPED))(x, w).serialize()
    program = tenon.compile(source, {"arg1": w}, local_shards=True)
    own = [(x[2 * a : 2 * a + 2, 3 * b : 3 * b + 3],) for a in (0, 1) for b in (0, 1)]
    for rank, results in enumerate(call(program, own)):
        assert_array_equal(results[0], np.split(by_numpy(x, w)[0], 2)[rank // 2])


def sharded(x, spec, mesh=MESH):
    return jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=NamedSharding(mesh, spec))


@pytest.mark.parametrize("axis", [AxisType.Auto, AxisType.Explicit])
def test_a_gradient_through_shard_map(operands, axis):
    mesh = AbstractMesh((2,), ("a",), (axis,))

    def loss(w, x):
        return jnp.sin(x @ w / 99).sum()

    mapped = jax.shard_map(
        lambda *a: jax.lax.psum(loss(*a), "a"), mesh=mesh, in_specs=(P(), P("a")), out_specs=P()
    )
    x, w = operands
    with jax.sharding.use_abstract_mesh(mesh):
        exported = jax.export.export(jax.jit(jax.grad(mapped)))(
            sharded(w, P(), mesh), sharded(x, P("a"), mesh)
        )
    for result in call(tenon.compile(exported.serialize()), [(w, x)] * 2):
        assert_allclose(result, jax.grad(loss)(w, x), atol=1e-6)


@pytest.mark.parametrize(
    "function",
    [
        jnp.matmul,
        lambda x, w: MAPPED(jnp.sin(x), w),
        jax.shard_map(
            jnp.matmul, mesh=MESH, in_specs=(P("a"), P()), out_specs=P("a"), axis_names={"a"}
        ),
    ],
)
def test_automatic_partitioning_is_refused(operands, function):
    x, w = operands
    exported = jax.export.export(jax.jit(function))(sharded(x, P("a")), sharded(w, P()))
    for form in exported.serialize(), exported.mlir_module():
        with pytest.raises(tenon.Error, match=r"automatic partitioning.*jax\.shard_map"):
            tenon.compile(form)


def test_tt_mlirs_ops(rng, target):
    x = rng.standard_normal((4, 2, 6), np.float32)
    weight, residual = rng.standard_normal((4, 6), np.float32), x[::-1]
    row, column = [[0, 1], [0, 1], [2, 3], [2, 3]], [[0, 2], [1, 3]] * 2
    added = x + residual
    normed = [
        added[r] / np.sqrt((added[row[r]] ** 2).mean((0, 2))[:, None] + 0.25) * weight[r]
        for r in range(4)
    ]
    along, down = "cluster_axis = 1 : ui32", "cluster_axis = 0 : ui32"
    cases = [
        ("all_gather", x, [np.hstack(x[g]) for g in column], f"{down}, all_gather_dim = -1 : si32"),
        (
            "mesh_partition",
            x,
            [np.hsplit(x[r], 2)[r % 2] for r in range(4)],
            f"{along}, dim = 1 : si32",
        ),
        (
            "reduce_scatter",
            x,
            [x[row[r]].sum(0)[[r % 2]] for r in range(4)],
            f"{along}, scatter_dim = 0 : si32, reduce_type = #ttcore.reduce_type<sum>",
        ),
        (
            "all_to_all",
            x,
            [np.hstack(x[row[r], r % 2])[None] for r in range(4)],
            f"{groups(row[::2])}, split_dim = 0 : si32, concat_dim = 1 : si32, "
            "split_count = 2 : si32",
        ),
        (
            "collective_permute",
            x,
            [x[3], 0 * x[1], 0 * x[2], x[1]],
            groups([[3, 0], [1, 3]], "source_target_pairs"),
        ),
        ("collective_broadcast", x, x[[2, 1, 2, 1]], groups([[2, 0], [1, 3]])),
        (
            "distributed_rms_norm",
            zip(x, weight, residual, strict=True),
            normed,
            f"{along}, epsilon = 0.25 : f32, operandSegmentSizes = array<i32: 1, 1, 1>",
        ),
    ]
    for name in "sum", "mean", "max", "min", "prod":
        text = f"{along}, reduce_type = #ttcore.reduce_type<{name}>"
        cases.append(("all_reduce", x, [getattr(x[g], name)(0) for g in row], text))
    mesh = 'ttcore.meshes = #ttcore.meshes<[<"mesh" = 2x2>]>'
    close = functools.partial(assert_allclose, rtol=1e-6)
    check([(f"ttir.{name}", *rest, "", mesh) for name, *rest in cases], target, close)
    with pytest.raises(tenon.Error, match=r"needs `ttcore\.meshes`"):
        tenon.compile(one_op("ttir.all_reduce", [X], X, along))


def branches(*bodies, before=""):
    """Rank N runs the Nth body, which gives `%r`. `SEND(v)` passes `v` from rank 0 to rank 1."""
    regions = ", ".join(f"{{ {body} stablehlo.return %r : T }}" for body in bodies)
    text = f"""func.func @main(%x: T, %y: T, %z: tensor<4000000xf32>) -> T {{
      %id = stablehlo.replica_id : tensor<ui32>
      %i = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
      {before} %result = "stablehlo.case"(%i) ({regions}) : (tensor<i32>) -> T
      return %result : T }}"""
    pairs = groups([[0, 1]], "source_target_pairs")
    send = rf'"stablehlo.collective_permute"(\1) {{{pairs}}} : (T) -> T'
    return re.sub(r"\bT\b", "tensor<2xf32>", re.sub(r"SEND\((%\w+)\)", send, text))


def test_an_exchange_that_only_another_rank_needs_is_kept(target):
    inner = '%c = "stablehlo.case"(%i) ({ %s = SEND(%y) stablehlo.return %s : T }, '
    inner += "{ stablehlo.return %x : T }) : (tensor<i32>) -> T"
    own = "%r = stablehlo.negate %x : T"
    models = [
        branches("%r = SEND(%x) %q = SEND(%y)", "%p = SEND(%x) %r = SEND(%y)"),
        branches(f"{inner} {own}", "%r = SEND(%y)"),
        branches(
            "%r = SEND(%y)",
            "%p = SEND(%x) %r = stablehlo.maximum %p, %o : T",
            before="%o = SEND(%y)",
        ),
    ]
    inputs = np.float32([1, 2]), np.float32([3, 4]), np.zeros(4000000, "f4")
    for _, received in call_all([(tenon.compile(x, target=target), [inputs] * 2) for x in models]):
        assert received.tolist() == [3, 4]


@pytest.mark.parametrize("op", ["collective_permute", "collective_broadcast"])
def test_exchanges_of_different_sizes_are_an_error(op, tmp_path):
    long = "tensor<4000000xf32>"
    send = f"%p = SEND(%z) %r = stablehlo.slice %p [0:2] : ({long}) -> T"
    model = branches(send, "%r = SEND(%x)").replace(
        "(tensor<2xf32>) -> tensor<2xf32>", f"({long}) -> {long}", 1
    )
    if op == "collective_broadcast":
        model = model.replace("collective_permute", op).replace(
            "source_target_pairs", "replica_groups"
        )
    tenon.compile(model, target="ttnn").save(tmp_path / "m")
    errors = mpirun(2, "tenon", "run", tmp_path / "m", "--random", fails=True).stderr
    assert "is at a collective of another kind, size or root" in errors


def test_a_reduction_is_not_given_the_padding_of_a_short_group():
    euclid = """%r, %_ = stablehlo.while(%p = %a, %q = %b) : S, S
      cond { %c = stablehlo.compare NE, %p, %q : (S, S) -> tensor<i1> stablehlo.return %c : tensor<i1> }
      do { %high = stablehlo.maximum %p, %q : S  %low = stablehlo.minimum %p, %q : S
           %rest = stablehlo.subtract %high, %low : S  stablehlo.return %low, %rest : S, S }"""  # noqa: E501
    given, expected = np.int32([12, 18, 7]), np.int32([6, 6, 7])
    check([("stablehlo.all_reduce", given, expected, groups([[0, 1], [2, -1]]), euclid)])


def test_local_shards_inside_a_jit_or_nowhere(operands):
    def compiled(function):
        source = jax.export.export(jax.jit(function))(*operands).serialize()
        return tenon.compile(source, local_shards=True)

    program = compiled(lambda x, w: jax.jit(MAPPED)(x, w))
    assert [x.shape for x in program.inputs] == [(2, 3), (3, 5)]
    with pytest.raises(tenon.Error, match="no input goes straight into a shard_map"):
        compiled(lambda x, w: MAPPED(x + 1, w + 1)[0] + 1)
