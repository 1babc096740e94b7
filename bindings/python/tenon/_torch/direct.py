"""The ops that are written as StableHLO here, before torch-mlir's passes see them."""

import re
from typing import Any

from torch_mlir import ir

# Each of these has operands of its result's type and shape, which the rules see to.
ELEMENTWISE = {
    "torch.aten.fmod.Tensor": "stablehlo.remainder",
    "torch.prims.div": "stablehlo.divide",
}
# torch-mlir lacks these functions, or expands them into formulas that are slower and less exact.
# Each has the same name in CHLO.
MATH = "erf erfc lgamma digamma tan cosh sinh acos asin atan acosh asinh atanh"
CUSTOM_CALLS = {f"torch.aten.{name}": f"mhlo.{name}" for name in MATH.split()}
CUSTOM_CALLS["torch.aten.erfinv"] = "mhlo.erf_inv"
TENSOR = re.compile(r"!torch\.vtensor<\[(?P<sizes>[\d,]*)\],(?P<element>.+)>")


def write_directly(op: Any) -> None:
    """Replaces an op of the `torch` dialect, if it is one of these."""
    name = op.attributes["name"].value if op.name == "torch.operator" else op.name
    if name == "torch.tenon.check":
        ok, shown, message, kind = op.operands
        attributes = {
            "call_target_name": ir.StringAttr.get("tenon.check"),
            "has_side_effect": ir.BoolAttr.get(True),
            "error_message": message.owner.attributes["value"],
            "error_kind": kind.owner.attributes["value"],
        }
        tensors = [ok, shown] if TENSOR.fullmatch(str(shown.type)) else [ok]
        _replace(op, "stablehlo.custom_call", tensors, attributes)
    elif name in ELEMENTWISE:
        _replace(op, ELEMENTWISE[name], op.operands, {})
    elif name in CUSTOM_CALLS and re.search(r",b?f\d+>", str(op.operands[0].type)):
        target = ir.StringAttr.get(CUSTOM_CALLS[name])
        _replace(op, "stablehlo.custom_call", op.operands, {"call_target_name": target})


def _replace(op: Any, name: str, operands: Any, attributes: dict[str, Any]) -> None:
    create = ir.Operation.create
    with ir.InsertionPoint(op), op.location:
        given = [create("torch_c.to_builtin_tensor", [_builtin(x)], [x]).result for x in operands]
        direct = create(name, [_builtin(old) for old in op.results], given, attributes)
        for old, new in zip(op.results, direct.results, strict=True):
            old.replace_all_uses_with(
                create("torch_c.from_builtin_tensor", [old.type], [new]).result
            )
    op.erase()


def _builtin(value: Any) -> Any:
    """`!torch.vtensor<[2,3],si64>` gives `tensor<2x3xi64>`."""
    tensor = TENSOR.fullmatch(str(value.type))
    assert tensor
    sizes = "".join(f"{size}x" for size in tensor["sizes"].split(",") if size)
    return ir.Type.parse(f"tensor<{sizes}{tensor['element'].removeprefix('s')}>")
