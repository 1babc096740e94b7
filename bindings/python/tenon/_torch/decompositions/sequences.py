"""The layers for sequences that PyTorch keeps whole: a Transformer's, and an LSTM's gradient."""

import math
from typing import Any

import torch
from torch import Tensor
from torch._decomp.decompositions import one_layer_lstm
from torch.nn import functional

from tenon._torch.decompositions.table import decomposes, gradients_of

# The `mask_type` of a mask of [batch, keys]. The others broadcast to the scores as they are.
KEY_PADDING = 1


@decomposes("_native_multi_head_attention", widens=False)
def multi_head_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    width: int,
    heads: int,
    input_weight: Tensor,
    input_bias: Tensor,
    output_weight: Tensor,
    output_bias: Tensor,
    mask: Tensor | None = None,
    need_weights: bool = True,
    averages_weights: bool = True,
    mask_type: int | None = None,
) -> Any:
    projections = zip((query, key, value), input_weight.chunk(3), input_bias.chunk(3), strict=True)
    query, key, value = (
        functional.linear(*operands).unflatten(-1, (heads, -1)).transpose(1, 2)
        for operands in projections
    )
    scores = query @ key.mT * (width // heads) ** -0.5
    if mask is not None:
        is_hidden = mask[:, None, None] if mask_type == KEY_PADDING and mask.ndim == 2 else mask
        scores = scores.masked_fill(is_hidden.bool(), -math.inf)
    weights = scores.softmax(-1)
    merged = (weights @ value).transpose(1, 2).flatten(2)
    result = functional.linear(merged, output_weight, output_bias)
    if not need_weights:
        return result, None
    return result, weights.mean(1) if averages_weights else weights


@decomposes("_transformer_encoder_layer_fwd", widens=False)
def encoder_layer(x: Tensor, width: int, heads: int, *operands: Any) -> Any:
    projections, (uses_gelu, normalizes_first, eps) = operands[:4], operands[4:7]
    first_norm, second_norm, expansion, contraction = (
        operands[at : at + 2] for at in (7, 9, 11, 13)
    )
    mask, mask_type = (*operands[15:], None, None)[:2]

    def attend(x: Tensor) -> Any:
        settings = {"mask": mask, "need_weights": False, "mask_type": mask_type}
        return multi_head_attention(x, x, x, width, heads, *projections, **settings)[0]

    def feed_forward(x: Tensor) -> Any:
        activation = functional.gelu if uses_gelu else functional.relu
        return functional.linear(activation(functional.linear(x, *expansion)), *contraction)

    for block, (weight, bias) in (attend, first_norm), (feed_forward, second_norm):
        if normalizes_first:
            x = x + block(functional.layer_norm(x, [width], weight, bias, eps))
        else:
            x = functional.layer_norm(x + block(x), [width], weight, bias, eps)
    return x


@decomposes("mkldnn_rnn_layer_backward")
def lstm_backward(*operands: Any) -> Any:
    """The steps are written out one by one, and so each length has a program of its own."""
    inputs, grads = operands[:7], operands[10:13]
    is_reversed, _mode, _width, _layers, has_biases = operands[13:18]

    def weighted_results(x: Tensor, *others: Tensor) -> Any:
        *weights, hidden, cell = others
        state = [each.reshape(each.shape[-2:]) for each in (hidden, cell)]
        used = weights if has_biases else weights[:2]
        outputs, last_state = one_layer_lstm(x, state, used, has_biases, is_reversed)
        pairs = zip((outputs, *last_state), grads, strict=True)
        return sum((result * grad).sum() for result, grad in pairs if grad is not None)

    return gradients_of(weighted_results, inputs, torch.ones((), dtype=inputs[0].dtype))
