"""Writes the ATen ops that have no rule in the compiler as ones that do.

PyTorch has decompositions for most of them. This package has the others, and replaces those of
PyTorch's that are slow, or that differ from its kernels.
"""

from tenon._torch.decompositions import (  # noqa: F401  They fill the table.
    arithmetic,
    control,
    indexing,
    layers,
    linear_algebra,
    losses,
    random,
    sequences,
    statistics,
)
from tenon._torch.decompositions.table import WRAPPERS, ways_to_write

__all__ = ["WRAPPERS", "ways_to_write"]
