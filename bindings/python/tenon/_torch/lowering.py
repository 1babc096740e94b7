"""From a PyTorch function to StableHLO, through torch-mlir."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves, tree_map_only
from torch_mlir import ir
from torch_mlir.dialects import torch as torch_dialect
from torch_mlir.extras.fx_importer import FxImporter
from torch_mlir.passmanager import PassManager

from tenon._runtime import Error
from tenon._torch import rules, windows  # noqa: F401  They fill the table.
from tenon._torch.checks import CHECKS
from tenon._torch.direct import write_directly
from tenon._torch.promotion import demote, promote
from tenon._torch.replay import Replay, own_frame, refusal
from tenon._torch.table import DECOMPOSITIONS, REFUSED

PASSES = "torchdynamo-export-to-torch-backend-pipeline, torch-backend-to-stablehlo-backend-pipeline"


class Lowering(Replay):
    """Runs each op in the type that it should compute in, after the checks of its operands."""

    def run_node(self, node: torch.fx.Node) -> Any:
        self._eager = node.meta.get("val")
        return super().run_node(node)

    def call_function(self, op: Any, args: Any, kwargs: Any) -> Any:
        if getattr(op, "namespace", None) != "aten":
            return super().call_function(op, args, kwargs)
        args, kwargs = promote(op, args, kwargs, self._eager)
        if check := CHECKS.get(op._opname):
            check(*args, **kwargs)
        args = tree_map_only(torch.Tensor, _constant_if_empty, args)
        if _is_along_a_scalar(op, args, self._eager):
            results = op(*tree_map_only(torch.Tensor, torch.atleast_1d, args), **kwargs)
            results = tree_map_only(torch.Tensor, torch.squeeze, results)
        else:
            results = super().call_function(op, args, kwargs)
        return tree_map_only(torch.Tensor, _constant_if_empty, demote(results, self._eager))


def _is_along_a_scalar(op: Any, args: Any, eager: Any) -> bool:
    """PyTorch lets a scalar have an axis 0, on which torch-mlir crashes or never ends."""
    has_axis = any(argument.name == "dim" for argument in op._schema.arguments)
    return has_axis and all(getattr(x, "ndim", 1) == 0 for x in tree_leaves((args[0], eager)))


def _constant_if_empty(x: torch.Tensor) -> torch.Tensor:
    """Eager PyTorch computes with constants, where torch-mlir often fails on an empty tensor."""
    return x if x.numel() else torch.zeros(x.shape, dtype=x.dtype)


def trace(function: Callable[..., Any], tensors: Sequence[torch.Tensor]) -> torch.fx.Graph:
    """`function` as ATen ops on static shapes. Ops that it replays keep their source lines."""
    with torch.no_grad(), torch.fx.traceback.preserve_node_meta():
        module = make_fx(function, DECOMPOSITIONS, "fake", _allow_non_fake_inputs=True)(*tensors)
    module.graph.eliminate_dead_code()
    return module.graph


def to_stablehlo(graph: torch.fx.Graph) -> str:
    """The graph takes tensors and returns a list of them."""
    for node in graph.nodes:
        frame = own_frame(node)
        node.stack_trace = frame and frame[0]
        op = node.target
        # torch-mlir would give a random op the same seed in every call.
        if isinstance(op, torch._ops.OpOverload) and (
            op._opname in REFUSED
            or op._schema.is_mutable
            or torch.Tag.nondeterministic_seeded in op.tags
            or _needs_imaginary_part(node)
        ):
            raise refusal(node, "torch-mlir's StableHLO for it would not do the same")
    try:
        return _convert(graph)
    except Exception as error:
        # torch-mlir tends to blame a constant that the op uses, so each op is tried alone.
        for node in graph.nodes:
            if isinstance(node.target, torch._ops.OpOverload) and not _converts_alone(node):
                raise refusal(node, "torch-mlir has no StableHLO for it") from error
        raise Error(f"torch-mlir cannot convert the graph: {error}") from error


def _needs_imaginary_part(node: torch.fx.Node) -> bool:
    """Where a complex operand gives a real result, torch-mlir looks at the real part alone."""

    def is_complex(node: torch.fx.Node) -> bool:
        values = tree_leaves(node.meta.get("val"))
        return any(isinstance(x, torch.Tensor) and x.is_complex() for x in values)

    is_cast = node.target is torch.ops.prims.convert_element_type.default
    if is_cast and node.meta["val"].dtype != torch.bool:
        return False
    return any(map(is_complex, node.all_input_nodes)) and not is_complex(node)


def _convert(graph: torch.fx.Graph) -> str:
    with ir.Context() as context:
        torch_dialect.register_dialect(context)
        passes = PassManager.parse(f"builtin.module({PASSES})")
        # Nothing else loads the `torch_c` dialect.
        passes.run(ir.Module.parse("func.func @main() { return }").operation)
        importer = FxImporter(context=context)
        function = importer.import_stateless_graph(graph)
        for op in list(function.regions[0].blocks[0]):
            write_directly(op.operation)
        passes.run(importer.module.operation)
        text = importer.module.operation.get_asm(enable_debug_info=True)
    # It calls comparisons of bools signed, and the element type says all that is needed.
    return re.sub(r"(?m)^( *%\w+ = stablehlo\.compare .*), +SIGNED :", r"\1 :", text)


def _converts_alone(node: torch.fx.Node) -> bool:
    graph = torch.fx.Graph()
    inputs = {operand: graph.placeholder(operand.name) for operand in node.all_input_nodes}
    for operand, placeholder in inputs.items():
        placeholder.meta = operand.meta
    results = [graph.node_copy(node, inputs.__getitem__)]
    if isinstance(node.meta.get("val"), tuple | list):
        results = [graph.node_copy(user, lambda _: results[0]) for user in node.users]
    graph.output(results if node.target._schema.returns else [])
    try:
        _convert(graph)
    except Exception:
        return False
    return True
