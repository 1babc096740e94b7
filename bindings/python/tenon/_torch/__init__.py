"""PyTorch's graphs, by way of torch-mlir's StableHLO."""
