"""What the tests of the PyTorch back end share."""

import pytest
import torch


@pytest.fixture(autouse=True)
def forget_graphs():
    torch.compiler.reset()
    torch.manual_seed(0)


def compiled(function, dynamic=None, **options):
    """An op that PyTorch ran would test nothing of Tenon's."""
    options = {"fallback": False, **options}
    return torch.compile(
        function, backend="tenon", fullgraph=True, dynamic=dynamic, options=options
    )


def grid(rows=2, columns=4):
    return torch.arange(rows * columns, dtype=torch.float32).reshape(rows, columns)
