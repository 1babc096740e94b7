"""Each library op in each of the device's types, against the host library."""

import timeit

import numpy as np
import pytest

from elements import NAMES
from programs import BF16, BOOL, F32, I32, U32, assert_matches, on_host, one_op, values
from references import TABLE, arity


def elementwise_cases():
    for name, row in TABLE.items():
        for dtype in F32, BF16, I32, U32, BOOL:
            if not any(NAMES[dtype] in call["types"].split() for call in row.get("device", [])):
                continue
            low, high = row.get("domain", (-2, 2))
            operands = list(values(dtype, arity(name), 3, 34, low=low, high=high))
            if row.get("result") == "bool":
                operands[-1][0] = operands[0][0]
            if name == "where":
                operands[0] = values(BOOL, 3, 34)
            results = {"bool": [BOOL], "any": {F32, BF16, I32, BOOL} - {dtype}}
            if name == "bitcast_convert":
                results["any"] = {F32, I32, U32} - {dtype} if dtype != BF16 else set()
            if "shift" in name:
                operands[1] = operands[1] % 40 - 4
            for result in sorted(results.get(row.get("result"), [dtype]), key=str):
                bounds = "min = -1.0, max = 1.0" if name == "clamp" else ""
                label = f"{name}-{NAMES[dtype]}" + f"-{NAMES[result]}" * (
                    row.get("result") == "any"
                )
                yield pytest.param(name, operands, np.empty((3, 34), result), bounds, id=label)


WINDOW = "stride = [2, 2], padding = [1, 1, 1, 1], dilation = [1, 1], "
DOT = "batch_dims_lhs = [0], batch_dims_rhs = [0], contract_dims_lhs = [2], contract_dims_rhs = "
# The op, the shapes of its operands and of its result, and its attributes.
OTHERS = {
    "matmul": ("dot_general", [(2, 5, 40), (2, 40, 7)], (2, 5, 7), DOT + "[1]"),
    "matmul_transposed": ("dot_general", [(2, 5, 40), (2, 7, 40)], (2, 5, 7), DOT + "[2]"),
    "conv2d": (
        "conv2d",
        [(1, 8, 8, 16), (32, 16, 3, 3), (1, 1, 1, 32)],
        (1, 4, 4, 32),
        WINDOW + "groups = 1 : i32",
    ),
    "max_pool2d": (
        "max_pool2d",
        [(1, 8, 8, 32)],
        (1, 4, 4, 32),
        WINDOW + "kernel = [3, 3], ceil_mode = false",
    ),
    "sum": ("sum", [(2, 5, 34)], (2, 5), "dim_arg = [2], keep_dim = false"),
    "prod": ("prod", [(3, 5)], (3, 1), "dim_arg = [1], keep_dim = true"),
    "max": ("max", [(2, 5, 34)], (1, 1, 34), "dim_arg = [0, 1], keep_dim = true"),
    "min": ("min", [(5, 34)], (5,), "dim_arg = [1], keep_dim = false"),
    "reshape": ("reshape", [(2, 3, 5)], (5, 6), "shape = [5, 6]"),
    "permute": ("permute", [(2, 3, 5)], (5, 2, 3), "permutation = [2, 0, 1]"),
    "repeat": ("broadcast", [(1, 3, 1)], (2, 3, 5), "broadcast_dimensions = [2, 1, 5]"),
    "permute_rows": ("permute", [(2, 3, 5)], (3, 2, 5), "permutation = [1, 0, 2]"),
    "slice": ("slice_static", [(3, 7)], (2, 3), "begins = [1, 1], ends = [3, 4], step = [1, 1]"),
    "slice_strided": (
        "slice_static",
        [(3, 8)],
        (2, 4),
        "begins = [0, 1], ends = [3, 8], step = [2, 2]",
    ),
    "concat": ("concat", [(3, 5), (3, 2)], (3, 7), "dim = 1 : si32"),
    "pad": ("pad", [(3, 5)], (6, 8), "padding = [1, 2, 2, 1], value = 1.0"),
    "embedding": ("embedding", [(2, 3), (9, 32)], (2, 3, 32), ""),
    "permute_rank_6": (
        "permute",
        [(2, 3, 1, 2, 2, 5)],
        (2, 2, 1, 2, 3, 5),
        "permutation = [3, 4, 2, 0, 1, 5]",
    ),
    "reshape_rank_5": ("reshape", [(6, 4, 5)], (2, 3, 2, 2, 5), "shape = [2, 3, 2, 2, 5]"),
    "add_rank_5": ("add", [(2, 3, 1, 1, 6), (2, 3, 2, 2, 6)], (2, 3, 2, 2, 6), ""),
    "add_broadcast": ("add", [(1, 5), (2, 3, 1)], (2, 3, 5), ""),
}


MOVEMENT = {
    "bitcast_convert",
    "reshape",
    "permute",
    "broadcast",
    "slice_static",
    "concat",
    "pad",
    "embedding",
}


def other_cases():
    for label, (name, shapes, result, attributes) in OTHERS.items():
        for dtype in F32, BF16, I32:
            # They lie beyond f16's range, to which some of TT-NN's steps would clamp them.
            operands = [values(dtype, *shape, low=-1e6, high=1e6) for shape in shapes]
            if name == "embedding":
                operands[0] = np.array([[8, 0, -1], [3, 3, 11]], I32)
            yield pytest.param(
                name, operands, np.empty(result, dtype), attributes, id=f"{label}-{NAMES[dtype]}"
            )


@pytest.mark.parametrize(
    ("name", "operands", "result", "attributes"), [*elementwise_cases(), *other_cases()]
)
def test_op(on_device, record_property, name, operands, result, attributes):
    program = one_op(name, operands, result, attributes)
    if reasons := on_host(program):
        pytest.skip(f"runs on the host: {reasons[0]}")
    there = on_device(program)
    assert_matches(there(*operands), program(*operands), exactly=name in MOVEMENT)
    # The op's benchmark: a warm call, with its transfers.
    record_property("ms", round(1e3 * timeit.timeit(lambda: there(*operands), number=1), 1))


@pytest.mark.parametrize("dtype", [F32, BF16, I32], ids=NAMES.get)
def test_arange(on_device, dtype):
    # A short one would be folded.
    attributes = "start = 3 : si64, end = 203 : si64, step = 2 : si64, arange_dimension = 0"
    program = one_op("arange", [], np.empty(100, dtype), attributes)
    assert not on_host(program)
    assert_matches(on_device(program)(), np.arange(3, 203, 2).astype(dtype))
