"""The ATen ops that torch-mlir lacks or gets wrong, and what stands in for each."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import torch
from torch._decomp import get_decompositions
from torch_mlir.extras.fx_decomp_util import get_decomposition_table

aten = torch.ops.aten
Rule = Callable[..., Any]

# These would compile, and give wrong values.
REFUSED = """
    adaptive_max_pool2d adaptive_max_pool3d as_strided as_strided_scatter avg_pool3d logcumsumexp
    _logcumsumexp resize
""".split()  # noqa: SIM905
# PyTorch's own formulas serve for these.
FROM_PYTORCH = """
    addmv all dist embedding_dense_backward gelu
    gelu_backward isinf isneginf isposinf nan_to_num native_batch_norm sgn
    upsample_bicubic2d upsample_bilinear2d upsample_trilinear3d
""".split()  # noqa: SIM905
DECOMPOSITIONS: dict[Any, Rule] = {
    **get_decomposition_table(),
    **get_decompositions([getattr(aten, name) for name in FROM_PYTORCH]),
}
# These give constants, which eager PyTorch computes more exactly than its formulas do.
for constant in aten.full, aten.linspace, aten.logspace:
    del DECOMPOSITIONS[constant.default]
_applying: ContextVar[frozenset[Rule]] = ContextVar("applying", default=frozenset())


def replaces(*ops: Any) -> Callable[[Rule], None]:
    """A rule may call the op that it replaces, which then stays as it is."""

    def register(rule: Rule) -> None:
        def once(*args: Any, **kwargs: Any) -> Any:
            if rule in _applying.get():
                return NotImplemented
            token = _applying.set(_applying.get() | {rule})
            try:
                return rule(*args, **kwargs)
            finally:
                _applying.reset(token)

        DECOMPOSITIONS.update(dict.fromkeys(ops, once))

    return register
