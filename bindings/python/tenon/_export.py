"""`tenon.export`, which imports PyTorch only when it is called."""

from collections.abc import Sequence
from typing import Any

from tenon._runtime import Error, Program


def export(model: Any, example_inputs: Sequence[Any], **options: Any) -> Program:
    """Compiles a `torch.nn.Module` for the shapes of these inputs, with its weights as constants.

    The program takes the tensors among the inputs and gives those among the outputs, flattened.
    `options` are the compiler's, such as `exact` and `weight_type`.
    """
    try:
        from tenon._torch.export import export as export_model
    except ModuleNotFoundError as error:
        raise Error(f"tenon.export needs {error.name}: pip install torch torch-mlir") from None

    inputs = example_inputs if isinstance(example_inputs, tuple | list) else [example_inputs]
    return export_model(model, inputs, options)
