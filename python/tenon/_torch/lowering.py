"""From a PyTorch function to StableHLO, through torch-mlir."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch_mlir import ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.extras.fx_importer import FxImporter
from torch_mlir.passmanager import PassManager

from tenon._runtime import Error
from tenon._torch import rules, windows  # noqa: F401  They fill the table.
from tenon._torch.table import DECOMPOSITIONS, REFUSED

PASSES = "torchdynamo-export-to-torch-backend-pipeline, torch-backend-to-stablehlo-backend-pipeline"
# torch-mlir lacks these functions, or expands them into formulas that are slower and less exact.
OWN_MATH = re.compile(
    r"torch\.aten\.(erf|erfc|erfinv|lgamma|digamma|tan|(cos|sin)h|a(cos|sin|tan)h?)"
)
FLOAT_TENSOR = re.compile(r"!torch\.vtensor<\[([\d,]*)\],(b?f\d+)>")
FRAME = re.compile(r'File "([^"]+)", line (\d+),.*')


class Replay(torch.fx.Interpreter):  # type: ignore[misc]
    """Runs an ATen graph, whose tensors need not have the strides that it was made for."""

    def call_function(self, target: Any, args: Any, kwargs: Any) -> Any:
        if target in (torch.ops.aten.view.default, torch.ops.aten._unsafe_view.default):
            target = torch.reshape
        return super().call_function(target, args, kwargs)

    def run_node(self, node: torch.fx.Node) -> Any:
        try:
            return super().run_node(node)
        except (RuntimeError, NotImplementedError) as error:
            raise _refusal(node, str(error)) from error


def trace(function: Callable[..., Any], tensors: Sequence[torch.Tensor]) -> torch.fx.Graph:
    """`function` as ATen ops on static shapes. Ops that it replays keep their source lines."""
    with torch.no_grad(), torch.fx.traceback.preserve_node_meta():
        module = make_fx(function, DECOMPOSITIONS, "fake", _allow_non_fake_inputs=True)(*tensors)
    module.graph.eliminate_dead_code()
    return module.graph


def to_stablehlo(graph: torch.fx.Graph) -> str:
    """The graph takes tensors and returns a list of them."""
    for node in graph.nodes:
        frame = _own_frame(node)
        node.stack_trace = frame and frame[0]
        op = node.target
        # torch-mlir would give a random op the same seed in every call.
        if isinstance(op, torch._ops.OpOverload) and (
            op._opname in REFUSED
            or op._schema.is_mutable
            or torch.Tag.nondeterministic_seeded in op.tags
        ):
            raise _refusal(node, "torch-mlir's StableHLO for it would not do the same")
    try:
        return _convert(graph)
    except Exception as error:
        # torch-mlir tends to blame a constant that the op uses, so each op is tried alone.
        for node in graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload) and not _converts_alone(node):
                raise _refusal(node, "torch-mlir has no StableHLO for it") from error
        raise Error(f"torch-mlir cannot convert the graph: {error}") from error


def _own_frame(node: torch.fx.Node) -> re.Match[str] | None:
    """The innermost that is not PyTorch's."""
    frames = reversed(list(FRAME.finditer(node.stack_trace or "")))
    return next((f for f in frames if not f[1].startswith(torch.__path__[0] + "/")), None)


def _refusal(node: torch.fx.Node, cause: str) -> Error:
    frame = _own_frame(node)
    place = f"{frame[1]}:{frame[2]}: " if frame else ""
    return Error(f"{place}cannot compile {node.target}: {cause.splitlines()[0]}")


def _convert(graph: torch.fx.Graph) -> str:
    with ir.Context() as context:
        torch_dialect.register_dialect(context)
        passes = PassManager.parse(f"builtin.module({PASSES})")
        # Nothing else loads the `torch_c` dialect.
        passes.run(ir.Module.parse("func.func @main() { return }").operation)
        importer = FxImporter(context=context)
        function = importer.import_stateless_graph(graph)
        for op in list(function.regions[0].blocks[0]):
            _call_own_math(op.operation)
        passes.run(importer.module.operation)
        text = importer.module.operation.get_asm(enable_debug_info=True)
    # It calls comparisons of bools signed, and the element type says all that is needed.
    return re.sub(r"(stablehlo\.compare .*), +SIGNED :", r"\1 :", text)


def _converts_alone(node: torch.fx.Node) -> bool:
    graph = torch.fx.Graph()
    inputs = {operand: graph.placeholder(operand.name) for operand in node.all_input_nodes}
    for operand, placeholder in inputs.items():
        placeholder.meta = operand.meta
    results = [graph.node_copy(node, inputs.__getitem__)]
    if isinstance(node.meta.get("val"), tuple | list):
        results = [graph.node_copy(user, lambda _: results[0]) for user in node.users]
    graph.output(results)
    try:
        _convert(graph)
    except Exception:
        return False
    return True


def _call_own_math(op: Any) -> None:
    name = OWN_MATH.fullmatch(
        op.attributes["name"].value if op.name == "torch.operator" else op.name
    )
    floats = name and FLOAT_TENSOR.fullmatch(str(op.operands[0].type))
    if not name or not floats:
        return
    builtin = ir.Type.parse(f"tensor<{'x'.join(filter(None, [*floats[1].split(','), floats[2]]))}>")
    target = ir.StringAttr.get("mhlo." + name[1].replace("inv", "_inv"))
    value = op.operands[0]
    with ir.InsertionPoint(op), op.location:
        for step, result, attributes in [
            ("torch_c.to_builtin_tensor", builtin, {}),
            ("stablehlo.custom_call", builtin, {"call_target_name": target}),
            ("torch_c.from_builtin_tensor", op.result.type, {}),
        ]:
            value = ir.Operation.create(step, [result], [value], attributes).result
    op.result.replace_all_uses_with(value)
    op.erase()
