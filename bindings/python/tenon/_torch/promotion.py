"""Chooses the type that each op computes in, which torch-mlir does not do as PyTorch does.

Eager PyTorch computes on 16-bit floats in f32 and rounds once. torch-mlir rounds at every step of
an op, and takes unsigned integers and bools for signed ones.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch._subclasses.fake_tensor import unset_fake_temporarily
from torch.fx.experimental.proxy_tensor import disable_proxy_modes_tracing
from torch.utils._pytree import tree_map_only

WIDER = {
    torch.bool: torch.int32,
    torch.uint8: torch.int32,
    torch.uint32: torch.int64,
    torch.float16: torch.float32,
    torch.bfloat16: torch.float32,
}
# These only move elements, so a table or a cache stays narrow and can be updated in place.
MOVES = """
    _to_copy _unsafe_index _unsafe_view clone constant_pad_nd copy embedding fill flip gather index
    index_copy index_fill index_select lift_fresh_copy masked_fill repeat roll select_scatter
    slice_scatter
""".split()  # noqa: SIM905
# These do the same, once their operands have the result's type.
JOINS = ["cat", "stack", "where"]
# Tenon's own kernels sum these in f32, from narrow weights.
PRODUCTS = ["bmm", "convolution", "mm"]
# What these give depends on the type itself.
OF_THE_TYPE = ["nan_to_num", "nextafter"]
# For these a bool is a truth value, and for all others a number.
LOGIC = ("all", "any", "bitwise_", "logical_")
COMPARISONS = ["eq", "ge", "gt", "le", "lt", "ne"]
SCALINGS = ["div", "floor_divide", "mul"]
UNTAGGED_ELEMENTWISE = ["__lshift__", "__rshift__", "floor_divide", "rsub"]
# The operands that select elements, by their names in ATen's schemas.
SELECTORS = ["condition", "indices", "mask"]


def promote(op: Any, args: Any, options: Any, eager: Any) -> tuple[Any, Any]:
    """The arguments and options to compute with. `eager` has the types of the results."""
    name = op._opname
    if name in JOINS:
        return _map_operands(lambda x: x.to(eager.dtype), op, args), options
    if _keeps_types(op, args, options):
        return args, options
    is_elementwise = torch.Tag.pointwise in op.tags or name in UNTAGGED_ELEMENTWISE
    if name in COMPARISONS:
        args = _to_common_type(op, args, torch.result_type(*args))
    elif is_elementwise and isinstance(eager, Tensor) and eager.dtype != torch.bool:
        args = _to_common_type(op, args, eager.dtype)
    elif options.get("dtype") and (torch.Tag.reduction in op.tags or name.startswith("cum")):
        args = args[0].to(options["dtype"]), *args[1:]
        options = options | {"dtype": None}
    if name.startswith(LOGIC) and eager.dtype == torch.bool:
        return _map_operands(Tensor.bool, op, args), options
    return _map_operands(_widen, op, args), tree_map_only(Tensor, _widen, options)


def demote(results: Any, eager: Any) -> Any:
    """The results in eager PyTorch's types."""
    if isinstance(results, tuple | list):
        return [demote(*pair) for pair in zip(results, eager, strict=True)]
    is_tensor = isinstance(results, Tensor) and isinstance(eager, Tensor)
    return results.to(eager.dtype) if is_tensor else results


def _keeps_types(op: Any, args: Any, options: Any) -> bool:
    name = op._opname
    if name in ("index_put", "_unsafe_index_put"):
        accumulates = len(args) > 3 and args[3]
        return not accumulates
    if name == "scatter":
        return "reduce" not in options
    if name.startswith("upsample_"):
        # PyTorch's formulas have a fixed-point way for bytes.
        return not args[0].is_floating_point()
    draws = torch.Tag.nondeterministic_seeded in op.tags and "attention" not in name
    return bool(
        op.is_view
        or draws
        or name in MOVES + PRODUCTS + OF_THE_TYPE
        or name.startswith(("new_", "_assert"))
        or name.endswith("_like")
        or not any(isinstance(x, Tensor) for x in args)
        or any(isinstance(x, Tensor) and x.is_complex() for x in args)
    )


def _map_operands(function: Callable[[Tensor], Tensor], op: Any, args: Any) -> list[Any]:
    return [
        value if argument.name in SELECTORS else tree_map_only(Tensor, function, value)
        for argument, value in zip(op._schema.arguments, args, strict=False)
    ]


def _to_common_type(op: Any, args: Any, dtype: torch.dtype) -> list[Any]:
    """Rounds or wraps the operands, and the Python numbers among them too."""
    converted = _map_operands(lambda x: x.to(dtype), op, args)
    operands = ["self", "other"] + ([] if dtype.is_floating_point else ["threshold", "value"])
    for index, (argument, value) in enumerate(zip(op._schema.arguments, args, strict=False)):
        if argument.name in operands and isinstance(value, int | float):
            with unset_fake_temporarily(), disable_proxy_modes_tracing():
                exact = torch.tensor(value, dtype=torch.float64 if type(value) is float else None)
                converted[index] = exact.to(dtype).to(_wider(dtype)).item()
    # A single factor or divisor is not rounded to 16 bits.
    if op._opname in SCALINGS and dtype.is_floating_point and getattr(args[1], "ndim", 0) == 0:
        converted[1] = tree_map_only(Tensor, lambda x: x.to(_wider(dtype)), args[1])
    return converted


def _wider(dtype: torch.dtype) -> torch.dtype:
    return WIDER.get(dtype, dtype)


def _widen(x: Tensor) -> Tensor:
    return x.to(_wider(x.dtype))
