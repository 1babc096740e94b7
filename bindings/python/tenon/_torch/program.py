"""Compiles a PyTorch function of tensors to a program."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import torch

from tenon._compile import compile
from tenon._runtime import Program
from tenon._torch.arrays import Layout
from tenon._torch.boundary import take_constants, take_draws
from tenon._torch.lowering import to_stablehlo, trace

Draw = Callable[[], torch.Tensor]


def compile_function(
    function: Callable[..., list[torch.Tensor]],
    examples: Sequence[torch.Tensor],
    frozen: Collection[int],
    donated: Collection[int],
    options: Mapping[str, Any],
) -> tuple[Program, list[Draw]]:
    """The examples at the positions `frozen` become weights; of the others, only types matter.

    The program takes the other tensors, and then one from each of the draws.
    """
    graph = trace(function, examples)
    draws = take_draws(graph)
    weights = {index: examples[index] for index in frozen}
    weights |= enumerate(take_constants(graph), len(examples) + len(draws))
    weights = {index: _row_major(tensor) for index, tensor in weights.items()}
    arrays = {f"arg{i}": Layout(x).array_at(x.const_data_ptr()) for i, x in weights.items()}
    program = compile(to_stablehlo(graph), arrays, donate=[f"arg{i}" for i in donated], **options)
    assert isinstance(program, Program)
    return program, draws


def _row_major(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach().contiguous()
    layout = Layout(tensor)
    return tensor if layout.holds(tensor) else layout.copy(tensor)
