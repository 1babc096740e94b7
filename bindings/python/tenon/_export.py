"""`tenon.export` and `tenon.export_generator`, which import PyTorch only when they are called."""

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
    text, weights, _ = to_model(model)
    return compile(text, weights, **options)


def export_generator(
    model: Any, capacity: int | None = None, *, cache_type: str | None = None, **options: Any
) -> Program | DynamicProgram:
    """Compiles a causal language model of Transformers, with its cache as the program's state.

    The program takes token ids, int64 of shape (1, n). It appends them to those that it has been
    given before, and gives the logits after the last, float32 of shape (1, vocabulary).

    Args:
        model: As `AutoModelForCausalLM` loads it.
        capacity: The most tokens of a conversation. By default 2,048, or the model's limit if less.
        cache_type: "f32", "bf16" or "f16". By default the model's own type.
        options: The compiler's, as in `weight_type="int4"`.
    """
    require_torch("tenon.export_generator")
    parse_options(options)
    from tenon._torch.generator import generator_model

    text, weights, variables = generator_model(model, capacity, cache_type)
    # The count of tokens is not updated in place, so a call that fails has appended none.
    cache = [label for name, label in variables.items() if name != "length"]
    program = compile(text, weights, donate=cache, **options)
    if isinstance(program, DynamicProgram) and program.reason:
        raise Error(program.reason)
    return program
