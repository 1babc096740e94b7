"""`tenon.export`, which imports PyTorch only when it is called."""

from collections.abc import Mapping
from typing import Any

from tenon._compile import compile
from tenon._dynamic import DynamicProgram
from tenon._options import parse_options
from tenon._runtime import Error, Program
from tenon._torch import require_torch


def export(
    model: Any,
    example_inputs: Any = (),
    kwargs: Mapping[str, Any] | None = None,
    *,
    dynamic_shapes: Any = None,
    **options: Any,
) -> Program | DynamicProgram:
    """Compiles a `torch.nn.Module` or an `ExportedProgram`, with its weights as constants.

    The arguments are those of `torch.export.export`, and `options` are the compiler's. The program
    takes the tensors among the inputs and gives those among the outputs, flattened.
    """
    require_torch("tenon.export")
    from torch.export import ExportedProgram

    from tenon._torch.export import capture, to_model

    args = options.pop("args", example_inputs)
    parse_options(options)
    if isinstance(args, Mapping) and kwargs is None:
        kwargs = args
        args = ()
    if not isinstance(model, ExportedProgram):
        args = tuple(args) if isinstance(args, tuple | list) else (args,)
        model = capture(model, args, dict(kwargs or {}), dynamic_shapes)
    elif dynamic_shapes is not None:
        raise Error("an ExportedProgram has its shapes; give dynamic_shapes to torch.export.export")
    return compile(*to_model(model), **options)
