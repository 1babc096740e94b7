# The layers of networks, for which TT-NN wants other layouts or more arguments than Tenon has.
import itertools
import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import torch
    from tt_bits import Array, compare, exact_clamp, exact_where
    from tt_movement import broadcast, exact_pad, exact_slice, reshape, to_words
    from tt_tensors import PRECISE, WORKAROUNDS, Shape, Tensor, cast, download, rows, tiles, upload

    import ttnn

# A convolution's weights as the device wants them, by the id of the tensor that they came from.
prepared: dict[int, dict[str, Any]] = {}


def arange(start: int, step: int, count: int, device: Any) -> Tensor:
    return tiles(
        ttnn.arange(start, start + count * step, step, dtype=ttnn.int32, device=device), [count]
    )


def embedding(indices: Tensor, table: Tensor) -> Tensor:
    count, width = table.shape
    numbers = to_words(exact_clamp(indices, 0, count - 1))
    numbers = ttnn.reshape(numbers, [1, math.prod(indices.shape)])
    return tiles(ttnn.embedding(numbers, rows(table)), [*indices.shape, width])


def conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor = None,
    *,
    shape: Shape,
    filter_shape: Shape,
    **window: Any,
) -> Tensor:
    """From NHWC, and a weight of `filter_shape`, which is OIHW, to NHWC of `shape`."""
    known, key = prepared.setdefault(id(weight), {}), f"{x.shape} {filter_shape} {window}"
    if key in known and known[key][1] is bias:
        ready = known[key][2]
    else:
        # TT-NN rearranges them on the host.
        dtype = torch.float32 if x.dtype == ttnn.float32 else torch.bfloat16
        ready = [
            None if each is None else ttnn.from_torch(download(each, dtype, its_shape))
            for each, its_shape in ((weight, filter_shape), (bias, [1, 1, 1, shape[3]]))
        ]
    config = ttnn.Conv2dConfig(weights_dtype=x.dtype)
    # Later releases take the result's type from the input.
    if hasattr(config, "dtype"):
        config.dtype = x.dtype
    result, ready = ttnn.conv2d(
        input_tensor=rows(x),
        weight_tensor=ready[0],
        bias_tensor=ready[1],
        device=x.device(),
        batch_size=x.shape[0],
        input_height=x.shape[1],
        input_width=x.shape[2],
        in_channels=x.shape[3],
        out_channels=shape[3],
        kernel_size=filter_shape[2:],
        conv_config=config,
        compute_config=PRECISE,
        return_weights_and_bias=True,
        **window,
    )
    known[key] = weight, bias, ready  # Holding the weight keeps its id from being reused.
    return tiles(result, shape)


def exact_conv2d(
    x: Tensor,
    weight: Tensor,
    bias: Tensor = None,
    *,
    shape: Shape,
    filter_shape: Shape,
    groups: int,
    **window: Any,
) -> Tensor:
    """One product for each position in the window."""
    taps = list(itertools.product(*map(range, filter_shape[2:])))
    known, key = prepared.setdefault(id(weight), {}), f"{filter_shape} {groups}"
    if key not in known:
        filters = download(weight, torch.float32, filter_shape)
        matrices = (torch.block_diag(*filters[..., i, j].chunk(groups)).T for i, j in taps)
        known[key] = weight, [upload(matrix.contiguous(), x.device()) for matrix in matrices]
    top, bottom, left, right = window["padding"]
    x = exact_pad(x, [[0, 0], [top, bottom], [left, right], [0, 0]], 0.0)
    steps, sizes = [1, *window["stride"], 1], [*shape[:3], x.shape[3]]
    total = None if bias is None else Array(reshape(bias, [1, shape[3]]))
    for (i, j), matrix in zip(taps, known[key][1], strict=True):
        begins = [0, i * window["dilation"][0], j * window["dilation"][1], 0]
        ends = [b + (n - 1) * step + 1 for b, n, step in zip(begins, sizes, steps, strict=True)]
        pixels = reshape(exact_slice(x, begins, ends, steps), [math.prod(sizes[:3]), sizes[3]])
        term = Array(ttnn.matmul(pixels, matrix, compute_kernel_config=PRECISE))
        total = term if total is None else total + term
    assert total is not None
    return reshape(total.tensor, shape)


def max_pool2d(x: Tensor, *, shape: Shape, padding: list[int], **window: Any) -> Tensor:
    sizes = list(x.shape)
    pixels = ttnn.reshape(rows(x), [1, 1, math.prod(sizes[:3]), sizes[3]])
    top, bottom, left, right = padding
    edges = [top, left] if (top, left) == (bottom, right) else padding
    return tiles(ttnn.max_pool2d(pixels, *sizes, padding=edges, **window), shape)


def less_row_maximum(x: Tensor) -> Tensor:
    """Each round takes off 11 more bits of the maximum, and softmax itself takes off the rest."""
    for _ in range(2):
        x = (Array(x) - Array(ttnn.max(x, -1, keepdim=True, compute_kernel_config=PRECISE))).tensor
    return x


def attention(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor = None, *, scale: float
) -> Tensor:
    """Of [batch, tokens, size] in bf16, by TT-NN's flash attention."""
    batch, queries, _ = query.shape
    heads = (reshape(x, [batch, 1, x.shape[1], x.shape[2]]) for x in (query, key, value))
    if bias is not None:
        # TT-NN divides the bias by the scale, which must not make a finite one infinite.
        bias = cast(ttnn.maximum(bias, -1e30), ttnn.bfloat16)
        sequences = math.prod(list(bias.shape)[:-2])
        shape = [sequences, queries, key.shape[1]]
        bias = reshape(broadcast(bias, shape), [sequences, 1, *shape[1:]])
    result = ttnn.transformer.scaled_dot_product_attention(
        *heads, attn_mask=bias, is_causal=False, scale=scale, compute_kernel_config=PRECISE
    )
    return reshape(result, [batch, queries, value.shape[2]])


def attention_in_steps(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor = None, *, scale: float
) -> Tensor:
    """The same for any floats, as f32."""
    query, key, value = (cast(x, ttnn.float32) for x in (query, key, value))
    scores = Array(ttnn.matmul(query, key, transpose_b=True, compute_kernel_config=PRECISE)) * scale
    if bias is not None:
        scores += Array(cast(bias, ttnn.float32))
    if "coarse-maximum" in WORKAROUNDS:
        scores = scores.map(less_row_maximum)
    weights = ttnn.softmax(scores.tensor, -1, numeric_stable=True, compute_kernel_config=PRECISE)
    return ttnn.matmul(weights, value, compute_kernel_config=PRECISE)


def zero_masked_rows(result: Tensor, bias: Tensor) -> Tensor:
    """Zeros for each query whose bias is all minus infinity."""
    bias = reshape(bias, [1] * (3 - len(bias.shape)) + list(bias.shape))
    hidden = Array(cast(bias, ttnn.float32)).full(-math.inf).tensor
    is_visible = compare("ne", cast(bias, ttnn.float32), hidden)
    sees_a_key = ttnn.max(is_visible, -1, keepdim=True)
    return exact_where(sees_a_key, result, ttnn.fill(result, 0.0))


def update_cache(position: Tensor, token: Tensor, cache: Tensor, dim: int) -> Tensor:
    """A choice between the two, by position, which never tells the host the position."""
    shape = [size if each == dim else 1 for each, size in enumerate(list(cache.shape))]
    places = reshape(arange(0, 1, shape[dim], cache.device()), shape)
    is_new = compare("eq", places, position)
    drops_nan = "bf16-nan" in WORKAROUNDS and cache.dtype == ttnn.bfloat16
    if drops_nan or "composite-binary" in WORKAROUNDS:
        return exact_where(is_new, token, cache)
    return ttnn.where(is_new, token, cache)
