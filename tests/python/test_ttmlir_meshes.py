"""tt-mlir's programs for several devices, on real ranks, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import tenon
from elements import tensor
from ranks import call_all, needs_mpi

pytestmark = needs_mpi

RANKS = range(4)
# Of a 2x2 mesh, each rank's cluster along axis 1.
ROW = [[0, 1], [0, 1], [2, 3], [2, 3]]
ALONG = "cluster_axis = 1 : i32, num_devices = 2"


def check(cases, target):
    """A case is the op with its attributes, each rank's operands, and each rank's results."""
    calls = []
    for name, attributes, operands, results in cases:
        given, wanted = (", ".join(map(tensor, each[0])) for each in (operands, results))
        arguments = [f"%x{i}" for i in range(len(operands[0]))]
        values = ", ".join(f"%y{i}" for i in range(len(results[0])))
        signature = ", ".join(
            f"{a}: {tensor(x)}" for a, x in zip(arguments, operands[0], strict=True)
        )
        text = f"""module attributes {{ttcore.meshes = #ttcore.meshes<[<"mesh" = 2x2>]>}} {{
          func.func @main({signature}) -> ({wanted}) {{
            {values} = "{name}"({", ".join(arguments)}) {{{attributes}}} : ({given}) -> ({wanted})
            return {values} : {wanted} }} }}"""
        calls.append((tenon.compile(text, target=target), operands))
    for case, of_ranks in zip(cases, call_all(calls), strict=True):
        for actual, expected in zip(of_ranks, case[3], strict=True):
            for x, y in zip(actual if len(expected) > 1 else [actual], expected, strict=True):
                assert_allclose(x, y, 1e-4, 1e-5, err_msg=case[0])


def test_shards_and_norms(rng, target):
    whole, x = rng.normal(size=(4, 6)).astype("f4"), rng.normal(size=(4, 3, 5)).astype("f4")
    tiles = [[whole[2 * (r % 2) :][:2, 3 * (r // 2) :][:, :3].copy()] for r in RANKS]
    quarters = [[whole[r : r + 1]] for r in RANKS]

    def shard(direction, dims):
        return f"""shard_type = #ttcore.shard_type<devices>, shard_dims = array<i64: {dims}>,
            shard_direction = #ttcore.shard_direction<{direction}>"""

    def normalized(r):
        rows = np.hstack(x[ROW[r]])
        return (x[r] - rows.mean(1, keepdims=True)) / np.sqrt(rows.var(1, keepdims=True) + 1e-5)

    cases = [
        ("ttir.mesh_shard", shard("full_to_shard", "1, 0"), [[whole]] * 4, tiles),
        ("ttir.mesh_shard", shard("shard_to_full", "1, 0"), tiles, [[whole]] * 4),
        ("ttir.mesh_shard", shard("full_to_shard", "0, 0"), [[whole]] * 4, quarters),
        ("ttir.mesh_shard", shard("shard_to_full", "0, 0"), quarters, [[whole]] * 4),
        (
            "ttir.distributed_layer_norm",
            f"{ALONG}, operandSegmentSizes = array<i32: 1, 1, 1, 0>",
            [[x[r], x[r, 0], x[r, 1]] for r in RANKS],
            [[normalized(r) * x[r, 0] + x[r, 1]] for r in RANKS],
        ),
    ]
    check(cases, target)


def test_a_mixture_of_experts(rng, target):
    """Each rank has 3 tokens of 5 features, which each choose 2 of the 8 experts."""
    tokens, scores = rng.normal(size=(4, 3, 5)).astype("f4"), rng.random((4, 3, 2), "f4")
    chosen = np.int32([[rng.permutation(8)[:2] for _ in range(3)] for _ in RANKS])
    owner = np.int32([2, 0, 3, 1, 1, 2, 0, 3])
    mapping = np.eye(4, dtype="i4")[owner][None, None]
    own = [np.flatnonzero(owner == r) for r in RANKS]
    all_tokens, all_chosen, all_scores = (
        [np.concatenate(x[row]) for row in ROW] for x in (tokens, chosen, scores)
    )
    outputs = rng.normal(size=(4, 2, 2, 3, 5)).astype("f4")
    routing = rng.random((1, 2, 3, 8), "f4")

    def combined(r, result_of, holders):
        """`result_of` takes a rank, an expert of its, and a token's number in the cluster."""
        results = np.zeros((2, 3, 5), "f4")
        for token, choice in np.ndindex(3, 2):
            expert = chosen[r, token, choice]
            if holders[expert] in ROW[r]:
                results[choice, token] = result_of(holders[expert], expert, 3 * (r % 2) + token)
        return results

    def stored(rank, expert, token):
        return outputs[rank].reshape(2, 6, 5)[list(own[rank]).index(expert), token]

    def remapped(r):
        is_used = (all_chosen[r][..., None] == own[r]).any(1)
        blocks = np.int32([[[is_used[:4].any(0), is_used[4:].any(0)]]])
        return [routing[..., own[r]] * is_used.reshape(1, 2, 3, 2), blocks]

    in_order = np.arange(8, dtype="i4") // 2
    gates, ups = rng.normal(size=(2, 4, 1, 2, 5, 7)).astype("f4")
    downs = rng.normal(size=(4, 1, 2, 7, 5)).astype("f4")

    def computed(rank, expert, token):
        x, which = all_tokens[rank][token], (rank, 0, expert % 2)
        gate = x @ gates[which]
        return (gate / (1 + np.exp(-gate)) * (x @ ups[which])) @ downs[which]

    def metadata(r):
        return all_chosen[r].reshape(1, 2, 3, 2)

    cases = [
        (
            "ttir.all_to_all_dispatch",
            ALONG,
            [[tokens[r][None, None], chosen[r][None, None], mapping] for r in RANKS],
            [[all_tokens[r].reshape(1, 2, 3, 5), metadata(r)] for r in RANKS],
        ),
        (
            "ttir.all_to_all_dispatch_metadata",
            ALONG,
            [[x[r][None, None] for x in (tokens, chosen, scores)] + [owner[None]] for r in RANKS],
            [
                [
                    (all_tokens[r] * (owner[all_chosen[r]] == r).any(1, keepdims=True))[None],
                    all_chosen[r][None],
                    all_scores[r][None],
                ]
                for r in RANKS
            ],
        ),
        (
            "ttir.moe_expert_token_remap",
            "reduction_size = 4",
            [[routing, mapping, metadata(r)] for r in RANKS],
            [remapped(r) for r in RANKS],
        ),
        (
            "ttir.all_to_all_combine",
            ALONG,
            [[outputs[r], metadata(r), mapping] for r in RANKS],
            [[combined(r, stored, owner)[:, None]] for r in RANKS],
        ),
        (
            "stablehlo.custom_call",
            """call_target_name = "tt.all_to_all_combine",
               mhlo.frontend_attributes = {cluster_axis = "1", num_devices = "2"}""",
            [[outputs[r], metadata(r), mapping] for r in RANKS],
            [
                [(combined(r, stored, owner) + combined(r ^ 2, stored, owner))[:, None]]
                for r in RANKS
            ],
        ),
        (
            "ttir.moe_compute",
            f"{ALONG}, layer_id = 0",
            [
                [
                    all_tokens[r],
                    all_chosen[r],
                    all_scores[r],
                    in_order[None],
                    gates[r],
                    ups[r],
                    downs[r],
                ]
                for r in RANKS
            ],
            [[combined(r, computed, in_order)] for r in RANKS],
        ),
    ]
    check(cases, target)


def older_shard_map(cut, shard, joined, whole):
    """Cuts a tensor<4x6xi32>, adds 100 times the rank to each shard, and joins the shards."""
    shard, whole = f"tensor<{shard}xi32>", f"tensor<{whole}xi32>"

    def call(name, operand, sharding, source, result):
        attributes = f'{{mhlo.sharding = "{{{sharding}}}"}}'
        return f"stablehlo.custom_call @{name}({operand}) {attributes} : ({source}) -> {result}"

    given = "tensor<4x6xi32>"
    return f"""func.func @main(%x: {given}) -> {whole} {{
      %0 = {call("Sharding", "%x", cut, given, given)}
      %1 = {call("SPMDFullToShardShape", "%0", "manual", given, shard)}
      %rank = stablehlo.partition_id : tensor<ui32>
      %signed = stablehlo.convert %rank : (tensor<ui32>) -> tensor<i32>
      %ranks = stablehlo.broadcast_in_dim %signed, dims = [] : (tensor<i32>) -> {shard}
      %hundreds = stablehlo.constant dense<100> : {shard}
      %marks = stablehlo.multiply %ranks, %hundreds : {shard}
      %2 = stablehlo.add %1, %marks : {shard}
      %3 = {call("Sharding", "%2", "manual", shard, shard)}
      %4 = {call("SPMDShardToFullShape", "%3", joined, shard, whole)}
      return %4 : {whole} }}"""


def test_shard_map_in_gspmds_form(target):
    x = np.arange(24, dtype="i4").reshape(4, 6)
    tiles = [tile for half in np.vsplit(x, 2) for tile in np.hsplit(half, 2)]
    halves = np.vsplit(x, 2)
    # The sharding, its shard's shape, and each rank's shard.
    cuts = [
        ("devices=[2,2]<=[4]", "2x3", tiles),
        ("devices=[2,2]<=[2,2]T(1,0)", "2x3", [tiles[i] for i in (0, 2, 1, 3)]),
        ("devices=[2,2]3,0,1,2", "2x3", [tiles[i] for i in (1, 2, 3, 0)]),
        ("devices=[2,1,2]<=[2,2]T(1,0) last_tile_dim_replicate", "2x6", halves * 2),
        ("replicated", "4x6", [x] * 4),
    ]
    calls, expected = [], []
    for sharding, shape, shards in cuts:
        expected.append(np.vstack([shard + 100 * r for r, shard in enumerate(shards)]))
        whole = "x".join(map(str, expected[-1].shape))
        text = older_shard_map(sharding, shape, "devices=[4,1]<=[4]", whole)
        calls.append((tenon.compile(text, target=target), [[x]] * 4))
    for results, wanted in zip(call_all(calls), expected, strict=True):
        assert_array_equal(results, [wanted] * 4)


@pytest.mark.parametrize(
    "sharding",
    [
        "devices=[2,1,2]<=[4] last_tile_dims={manual}",
        "devices=[2,2]0,0,1,2",
        "devices=[2,2]<=[2,2]T(1,1)",
        "devices=[60000,60000]<=[60000,60000]",
    ],
)
def test_a_sharding_that_tiles_nothing_is_refused(sharding):
    with pytest.raises(tenon.Error, match="needs a sharding that gives each device a tile"):
        tenon.compile(older_shard_map(sharding, "2x3", "devices=[4,1]<=[4]", "8x3"))


def test_a_sharding_must_fit_the_mesh():
    text = older_shard_map("devices=[2,2]<=[4]", "2x3", "devices=[4,1]<=[4]", "8x3")
    with pytest.raises(tenon.Error, match="is for 4 devices, but its mesh has 2"):
        tenon.compile(
            f'module attributes {{ttcore.meshes = #ttcore.meshes<[<"m" = 1x2>]>}} {{{text}}}'
        )
