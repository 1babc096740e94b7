"""The checks of tensors' values that eager PyTorch makes, as run-time checks of the program."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from tenon._runtime import CheckError
from tenon._torch.table import aten, replaces


class IndexCheckError(CheckError, IndexError):
    kind = "IndexError"


class RuntimeCheckError(CheckError, RuntimeError):
    kind = "RuntimeError"


ERRORS = {error.kind: error for error in (IndexCheckError, RuntimeCheckError)}


def as_in_eager(error: CheckError) -> CheckError:
    """The same failure, as an instance of the class that eager PyTorch raises too."""
    # A module that is all PyTorch's has no line, and one in the StableHLO would not help.
    return ERRORS[error.kind](re.sub(r"^<string>:\d+:\d+: ", "", str(error)))


@torch.library.custom_op("tenon::check", mutates_args=())  # type: ignore[untyped-decorator]
def _check(ok: Tensor, shown: Tensor | None, message: str, kind: str) -> None:
    """Fails unless `ok` is true everywhere. `{0}` in the message is the bad element of `shown`.

    This body runs only on constants, as a graph is compiled.
    """
    if not ok.all():
        text = message if shown is None else message.replace("{0}", str(shown[~ok][0].item()))
        raise ERRORS[kind](text)


_check.register_fake(lambda *operands: None)
torch.fx.has_side_effect(torch.ops.tenon.check.default)
# PyTorch would drop an assertion that has no message as dead code.
torch.fx.has_side_effect(aten._assert_async.default)


def require(
    ok: Tensor, message: str, shown: Tensor | None = None, kind: str = "RuntimeError"
) -> None:
    if ok.numel():
        _check(ok, shown, message, kind)


@replaces(aten._assert_async.default, aten._assert_async.msg)
def assertion(condition: Tensor, message: str = "") -> None:
    require(condition.bool(), message or "the assertion has failed")


# For each op, by name, what checks its operands. The ops in a decomposition are not checked.
CHECKS: dict[str, Callable[..., None]] = {}


def checks(names: str) -> Callable[[Callable[..., None]], None]:
    return lambda check: CHECKS.update(dict.fromkeys(names.split(), check))


def _require_index(index: Tensor, size: int, kind: str, wraps: bool = False) -> None:
    """An index that `wraps` counts from the end if it is negative."""
    index = index.long()
    ok = (index >= (-size if wraps else 0)) & (index < size)
    require(ok, f"index {{0}} is out of bounds for size {size}", index, kind)


def _size(x: Tensor, dim: int) -> int:
    return int(x.shape[dim]) if x.ndim else 1


@checks("embedding")
def embedding(table: Tensor, tokens: Tensor, *rest: Any, **options: Any) -> None:
    _require_index(tokens, len(table), "IndexError")


@checks("index index_put")
def index(x: Tensor, indices: Sequence[Tensor | None], *rest: Any, **options: Any) -> None:
    given = [(i, size) for i, size in zip(indices, x.shape, strict=False) if i is not None]
    # Indices are broadcast together, so none is read if one is empty. Masks are refused later.
    if all(i.numel() and i.dtype not in (torch.bool, torch.uint8) for i, _ in given):
        for i, size in given:
            _require_index(i, size, "IndexError", wraps=True)


@checks("gather scatter scatter_add scatter_reduce")
def gather(x: Tensor, dim: int, index: Tensor, *rest: Any, **options: Any) -> None:
    _require_index(index, _size(x, dim), "RuntimeError")


@checks("index_copy index_reduce")
def index_copy(x: Tensor, dim: int, index: Tensor, *rest: Any, **options: Any) -> None:
    _require_index(index, _size(x, dim), "IndexError")


@checks("index_select")
def index_select(x: Tensor, dim: int, index: Tensor) -> None:
    """PyTorch has a kernel for axis 1 alone, which raises another class."""
    is_axis_one = x.ndim > 1 and dim % x.ndim == 1
    _require_index(index, _size(x, dim), "RuntimeError" if is_axis_one else "IndexError")


@checks("index_add")
def index_add(x: Tensor, dim: int, index: Tensor, source: Tensor, alpha: Any = 1) -> None:
    """PyTorch leaves some cases to `scatter_add`, which raises another class."""
    is_outermost = x.ndim > 1 and dim % x.ndim in (0, x.ndim - 1)
    scatters = is_outermost and alpha == 1 and index.dtype == torch.int64
    _require_index(index, _size(x, dim), "RuntimeError" if scatters else "IndexError")


@checks("index_fill")
def index_fill(x: Tensor, dim: int, index: Tensor, value: Any) -> None:
    _require_index(index, _size(x, dim), "IndexError", wraps=True)


@checks("take put")
def take(x: Tensor, index: Tensor, *rest: Any, **options: Any) -> None:
    _require_index(index, x.numel(), "IndexError", wraps=True)


@checks("max_unpool2d max_unpool3d")
def max_unpool(x: Tensor, index: Tensor, sizes: Sequence[int], *rest: Any) -> None:
    _require_index(index, torch.Size(sizes).numel(), "RuntimeError")


@checks("masked_scatter")
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> None:
    count = torch.broadcast_tensors(mask, x)[0].sum()
    message = f"the mask selects {{0}} elements, and the source has {source.numel()}"
    require(count <= source.numel(), message, count)


@checks("repeat_interleave")
def repeat_interleave(repeats: Tensor, output_size: int | None = None) -> None:
    require(repeats >= 0, "an element cannot be repeated {0} times", repeats)
    if output_size is not None:
        total = repeats.sum()
        require(total == output_size, f"the repeats add up to {{0}}, not {output_size}", total)


def _require_label(label: Tensor, scores: Tensor, kind: str, no_label: int = 0) -> None:
    classes = _size(scores, min(scores.ndim - 1, 1))
    label = label.long()
    ok = ((label >= 0) & (label < classes)) | (label == no_label)
    require(ok, f"target {{0}} is out of bounds for {classes} classes", label, kind)


@checks("nll_loss_forward nll_loss2d_forward")
def nll_loss(scores: Tensor, label: Tensor, weight: Any, reduction: int, ignored: int) -> None:
    _require_label(label, scores, "IndexError", no_label=ignored)


@checks("multi_margin_loss")
def multi_margin_loss(scores: Tensor, label: Tensor, *rest: Any, **options: Any) -> None:
    _require_label(label, scores, "RuntimeError")


@checks("multilabel_margin_loss_forward")
def multilabel_margin_loss(scores: Tensor, labels: Tensor, reduction: int) -> None:
    _require_label(labels, scores, "RuntimeError", no_label=-1)


def _require_probability(x: Tensor, name: str) -> None:
    require((x >= 0) & (x <= 1), f"{name} {{0}} is not between 0 and 1", x)


@checks("binary_cross_entropy")
def binary_cross_entropy(x: Tensor, target: Tensor, *rest: Any, **options: Any) -> None:
    _require_probability(x, "the input")
    _require_probability(target, "the target")


@checks("bernoulli")
def bernoulli(x: Tensor, chance: Any = None, **options: Any) -> None:
    chance = x if chance is None else chance
    if isinstance(chance, Tensor):
        _require_probability(chance, "the probability")


@checks("div floor_divide remainder fmod")
def division(x: Any, y: Any, **options: Any) -> None:
    """`div` comes here with floats, unless it rounds."""
    dtype = torch.result_type(x, y)
    if not (dtype.is_floating_point or dtype.is_complex) and torch.as_tensor(x).numel():
        require(torch.as_tensor(y) != 0, "ZeroDivisionError: an integer is divided by zero")
