"""`tenon.export`."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from tenon._options import parse_options
from tenon._runtime import Error, Program
from tenon._torch.lowering import Lowering
from tenon._torch.program import compile_function


def export(model: torch.nn.Module, inputs: Sequence[Any], options: Mapping[str, Any]) -> Program:
    parse_options(options)
    # PyTorch would take one tensor that is given twice for one input.
    examples = tree_map_only(torch.Tensor, lambda x: x.detach().clone(), tuple(inputs))
    exported = torch.export.export(model, examples).run_decompositions(_composite_ops())
    signature = exported.graph_signature
    if changed := [spec.target for spec in signature.output_specs if spec.target]:
        raise Error(
            f"the model changes {changed[0]}, which an exported program cannot; "
            "call model.eval(), or use torch.compile"
        )
    state = exported.state_dict | exported.constants
    weights = [state[spec.target] for spec in signature.input_specs if spec.target]
    leaves = tree_leaves(examples)
    tensors = [x for x in leaves if isinstance(x, torch.Tensor)]

    def inputs_first(*given: torch.Tensor) -> list[torch.Tensor]:
        """So the model's inputs are arg0, arg1 and so on."""
        rest = iter(given)
        own = [next(rest) if isinstance(x, torch.Tensor) else x for x in leaves]
        outputs = Lowering(exported.graph_module).run(*rest, *own)
        return [x for x in outputs if isinstance(x, torch.Tensor)]

    arguments = [*tensors, *weights]
    frozen = range(len(tensors), len(arguments))
    program, draws = compile_function(inputs_first, arguments, frozen, donated=[], options=options)
    if draws:
        raise Error(
            "the model draws random numbers, which an exported program cannot; call model.eval()"
        )
    return program


def _composite_ops() -> dict[Any, Any]:
    """Decomposing these leaves the ops that `torch.compile` gives, which the rules are for."""
    composite = torch._C.DispatchKey.CompositeImplicitAutograd
    table = torch.export.default_decompositions()
    return {op: rule for op, rule in table.items() if op.has_kernel_for_dispatch_key(composite)}
