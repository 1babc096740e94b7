"""The checks of tensors' values that eager PyTorch makes, as run-time checks of the program."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from tenon._runtime import CheckError
from tenon._torch.recording import Recording, UnsupportedError


class IndexCheckError(CheckError, IndexError):
    kind = "IndexError"


class LinAlgCheckError(CheckError, torch.linalg.LinAlgError):  # type: ignore[misc]
    kind = "LinAlgError"


class RuntimeCheckError(CheckError, RuntimeError):
    kind = "RuntimeError"


ERRORS = {error.kind: error for error in (IndexCheckError, LinAlgCheckError, RuntimeCheckError)}


def as_in_eager(error: CheckError) -> CheckError:
    """The same failure, as an instance of the class that eager PyTorch raises too."""
    # A module that is all PyTorch's has no line, and one in the text of its ops would not help.
    return ERRORS[error.kind](re.sub(r"^<string>:\d+:\d+: ", "", str(error)))


# PyTorch would drop an assertion that has no message as dead code.
torch.fx.has_side_effect(torch.ops.aten._assert_async.default)


def require(ok: Any, message: str, *shown: Any, kind: str = "RuntimeError") -> None:
    """The call fails unless `ok` is true everywhere. `{0}` in the message is the element of the
    first of `shown` where it is not.
    """
    tensors = [x if isinstance(x, Tensor) else torch.full((), x, dtype=torch.int64) for x in shown]
    recording = Recording.current()
    if recording.is_reached is not None:
        ok = ~recording.is_reached | (ok.bool() if isinstance(ok, Tensor) else ok)
    recording.record("tenon.check", {"ok": ok, "shown": tensors, "message": message, "kind": kind})


Check = Callable[..., None]
# For each op, by name, what checks its operands.
CHECKS: dict[str, Check] = {}


def checks(names: str) -> Callable[[Check], Check]:
    def register(check: Check) -> Check:
        CHECKS.update(dict.fromkeys(names.split(), check))
        return check

    return register


def _require_index(index: Tensor, size: int, kind: str, wraps: bool = False) -> None:
    """An index that `wraps` counts from the end if it is negative."""
    index = index.long()
    ok = (index >= (-size if wraps else 0)) & (index < size)
    require(ok, "index {0} is out of bounds for size {1}", index, size, kind=kind)


def _size(x: Tensor, dim: int) -> Any:
    return x.shape[dim] if x.ndim else 1


@checks("embedding embedding_renorm")
def embedding(table: Tensor, tokens: Tensor, *rest: Any, **options: Any) -> None:
    _require_index(tokens, table.shape[0], "IndexError")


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
    if source.ndim != x.ndim and max(source.ndim, x.ndim) > 1:
        raise UnsupportedError("its source has another rank")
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
    _require_index(index, math.prod(sizes), "RuntimeError")


@checks("masked_scatter")
def masked_scatter(x: Tensor, mask: Tensor, source: Tensor) -> None:
    count = torch.broadcast_tensors(mask, x)[0].sum()
    message = "the mask selects {0} elements, and the source has {1}"
    require(count <= source.numel(), message, count, source.numel())


@checks("repeat_interleave")
def repeat_interleave(repeats: Tensor, output_size: int | None = None) -> None:
    require(repeats >= 0, "an element cannot be repeated {0} times", repeats)
    if output_size is not None:
        total = repeats.sum()
        require(total == output_size, "the repeats add up to {0}, not {1}", total, output_size)


def _require_label(label: Tensor, scores: Tensor, kind: str, no_label: int = 0) -> None:
    classes = _size(scores, min(scores.ndim - 1, 1))
    label = label.long()
    ok = ((label >= 0) & (label < classes)) | (label == no_label)
    require(ok, "target {0} is out of bounds for {1} classes", label, classes, kind=kind)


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


@checks("multinomial segment_reduce max_pool2d_with_indices_backward")
def of_floats(x: Tensor, *rest: Any, **options: Any) -> None:
    """Zeros cannot tell which types these kernels take."""
    if not x.is_floating_point():
        raise UnsupportedError(f"it takes floats, not {x.dtype}")


@checks("pow")
def power(base: Any, exponent: Any) -> None:
    is_whole = isinstance(base, Tensor) and not (base.is_floating_point() or base.is_complex())
    if is_whole and isinstance(exponent, torch.SymInt):
        require(exponent >= 0, "an integer cannot be raised to the power {0}", exponent)


@checks("masked_fill fill")
def fill(x: Tensor, *operands: Any) -> None:
    """PyTorch lets a negative number wrap in an unsigned type."""
    value = operands[-1]
    if x.dtype in (torch.uint8, torch.int8, torch.int16) and isinstance(value, torch.SymInt):
        limits = torch.iinfo(x.dtype)
        fits = (value >= (limits.min or -limits.max)) & (value <= limits.max)
        require(fits, f"{x.dtype} cannot hold {{0}}", value)


@checks("div")
def rounded_division(x: Any, y: Any, rounding_mode: str | None = None) -> None:
    if rounding_mode:
        division(x, y)


@checks("floor_divide remainder fmod")
def division(x: Any, y: Any) -> None:
    dtype = torch.result_type(x, y)
    is_empty = isinstance(x, Tensor) and x.numel() == 0
    if not (dtype.is_floating_point or dtype.is_complex or is_empty):
        divisor = y.to(dtype) if isinstance(y, Tensor) else torch.full((), y).to(dtype)
        require(divisor != 0, "ZeroDivisionError: an integer is divided by zero")
