"""Chooses the type that each op computes in, which torch-mlir does not do as PyTorch does.

Eager PyTorch computes on 16-bit floats in f32 and rounds once. torch-mlir rounds at every step of
an op, and takes unsigned integers and bools for signed ones.
"""

from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

WIDER = {
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
    torch.uint8: torch.int32,
    torch.uint16: torch.int32,
    torch.uint32: torch.int64,
}
# These only move elements, so a table or a cache stays narrow and can be updated in place.
MOVES = """
    _to_copy _unsafe_index _unsafe_view cat clone copy embedding flip gather index index_copy
    index_select lift_fresh_copy masked_fill repeat roll select_scatter slice_scatter stack where
""".split()  # noqa: SIM905
# Tenon's own kernels sum these in f32, from narrow weights.
PRODUCTS = ["bmm", "convolution", "mm"]
# What these give depends on the type itself.
OF_THE_TYPE = ["_assert_tensor_metadata", "nan_to_num", "nextafter"]
# For these a bool is a truth value, and for all others a number.
LOGIC = ("_assert", "all", "any", "bitwise_", "logical_")
COMPARISONS = ["eq", "ge", "gt", "le", "lt", "ne"]


def promote(op: Any, args: Any, options: Any, eager: Any) -> tuple[Any, Any, Any]:
    """The op, arguments and options to compute with. `eager` has the types of the results."""
    name = op._opname
    if _keeps_types(op, args, options):
        return op, args, options
    if name in COMPARISONS:
        common = torch.result_type(*args)
        return op.overloadpacket.Tensor, [_widen(_as_tensor(x, common)) for x in args], options
    if torch.Tag.pointwise in op.tags and isinstance(eager, Tensor) and eager.dtype != torch.bool:
        # A float is not rounded to a 16-bit result's type first.
        common = WIDER.get(eager.dtype, eager.dtype) if eager.is_floating_point() else eager.dtype
        args = tree_map_only(Tensor, lambda x: x.to(common), args)
    elif options.get("dtype") and isinstance(args[0], Tensor):
        dtype = options["dtype"]
        args = args[0].to(dtype), *args[1:]
        options = options | {"dtype": torch.int32 if dtype == torch.bool else WIDER.get(dtype, dtype)}
    if getattr(args[0], "dtype", None) == torch.bool and not name.startswith(LOGIC):
        args = tree_map_only(Tensor, lambda x: x.int() if x.dtype == torch.bool else x, args)
    return op, *tree_map_only(Tensor, _widen, (args, options))


def demote(results: Any, eager: Any) -> Any:
    """The results in eager PyTorch's types."""
    if isinstance(results, tuple | list):
        return [demote(*pair) for pair in zip(results, eager, strict=True)]
    is_tensor = isinstance(results, Tensor) and isinstance(eager, Tensor)
    return results.to(eager.dtype) if is_tensor else results


def _keeps_types(op: Any, args: Any, options: Any) -> bool:
    name = op._opname
    if name in ("index_put", "_unsafe_index_put"):
        return not (len(args) > 3 and args[3])
    if name == "scatter":
        return "reduce" not in options
    return bool(
        op.is_view
        or name in MOVES + PRODUCTS + OF_THE_TYPE
        or (torch.Tag.nondeterministic_seeded in op.tags and "attention" not in name)
        or not any(isinstance(x, Tensor) for x in args)
        or name.startswith("new_")
        or name.endswith("_like")
    )


def _as_tensor(x: Any, dtype: torch.dtype) -> Tensor:
    if not isinstance(x, Tensor):
        x = torch.full((), x, dtype=torch.float64 if isinstance(x, float) else None)
    return x.to(dtype)


def _widen(x: Tensor) -> Tensor:
    return x.to(WIDER.get(x.dtype, x.dtype))
