// tt-mlir's ops on several devices.
#include "compiler/frontends/ttmlir/Mesh.h"

using namespace mlir;

namespace tenon::ttmlir {
namespace {

using ttir::Collectives;

/// The rows of a table. The runtime checks that no device is in two.
Collectives listedGroups(const Source &op, StringRef name) {
  auto table = dyn_cast_if_present<DenseIntElementsAttr>(op.attribute(name));
  int64_t devices = llvm::product_of(meshFor(op));
  need(table && table.getType().getRank() == 2 && !table.empty() && table.size() <= 2 * devices,
       "a matrix of devices in `", name, "`");
  ttir::Groups groups(table.getType().getDimSize(0));
  for (auto [index, device] : llvm::enumerate(table)) {
    need(device.ult(devices), "devices of the mesh in `", name, "`");
    groups[index / table.getType().getDimSize(1)].push_back(device.getZExtValue());
  }
  return {op.b, groups};
}

/// The dimension that an attribute names, which the devices must divide.
int64_t dividedDim(const Source &op, StringRef name, const Collectives &devices) {
  Tensor x = op.operand(0);
  int64_t dim = x.axis(op.integer(name));
  need(x.staticSize(dim) % devices.size() == 0, "a `", name, "` that ", devices.size(),
       " devices divide");
  return dim;
}

Results reduce(const Source &op) {
  Collectives devices = clusterOf(op);
  StringRef type = op.choice("reduce_type", {"sum", "mean", "max", "min", "prod"});
  Kind kind = llvm::StringSwitch<Kind>(type)
                  .Case("max", Kind::Maximum)
                  .Case("min", Kind::Minimum)
                  .Case("prod", Kind::Multiply)
                  .Default(Kind::Add);
  auto combine = [&](Value lhs, Value rhs) {
    return elementwise(kind, Tensor(op.b, lhs), Tensor(op.b, rhs));
  };
  Tensor x = type == "mean" ? op.operand(0).atLeastF32() : op.operand(0);
  Tensor total = !op.is("reduce_scatter")
                     ? devices.allReduce(x, combine)
                     : devices.reduceScatter(x, dividedDim(op, "scatter_dim", devices), combine);
  return type == "mean" ? total / devices.size() : total;
}

Results allGather(const Source &op) {
  Tensor x = op.operand(0);
  return clusterOf(op).allGather(x, x.axis(op.integer("all_gather_dim")));
}

Results partition(const Source &op) {
  Collectives devices = clusterOf(op);
  return devices.partition(op.operand(0), dividedDim(op, "dim", devices));
}

Results allToAll(const Source &op) {
  Tensor x = op.operand(0);
  Collectives devices = listedGroups(op, "replica_groups");
  need(op.integer("split_count") == devices.size(), "a `split_count` of ", devices.size());
  int64_t splitDim = dividedDim(op, "split_dim", devices);
  return devices.allToAll(x, splitDim, x.axis(op.integer("concat_dim")));
}

Results permute(const Source &op) {
  return listedGroups(op, "source_target_pairs").permute(op.operand(0));
}

Results broadcast(const Source &op) {
  Tensor root = op.b.scalar(op.b.builder.getI32Type(), 0);
  return listedGroups(op, "replica_groups").broadcast(op.operand(0), root);
}

/// Each device has a part of every row. Only the parts' means travel.
Results distributedNorm(const Source &op) {
  bool isLayerNorm = op.is("distributed_layer_norm");
  Tensor x = op.operand(0).atLeastF32();
  if (Tensor residual = op.optionalOperand(isLayerNorm ? 3 : 2))
    x = x + residual;
  auto meanOfRows = [&](Tensor part) {
    return clusterOf(op).allGather(part.mean(-1), part.axis(-1)).mean(-1);
  };
  if (isLayerNorm)
    x = x - meanOfRows(x);
  x = x * rsqrt(meanOfRows(x * x) + op.number("epsilon", 1e-5));
  if (Tensor weight = op.optionalOperand(1))
    x = x * weight;
  Tensor bias = isLayerNorm ? op.optionalOperand(2) : Tensor();
  return bias ? x + bias : x;
}

/// Between a whole tensor and this device's shard. `shard_dims` gives for each axis of the mesh the
/// dimension that it cuts, or -1.
Results meshShard(const Source &op) {
  Tensor x = op.operand(0);
  if (op.choice("shard_type", {"identity", "replicate", "devices"}) != "devices")
    return x;
  bool joins = op.choice("shard_direction", {"full_to_shard", "shard_to_full"}) == "shard_to_full";
  Dims dims = op.ints("shard_dims");
  need(dims.size() == meshFor(op).size(), "one of `shard_dims` for each axis of the mesh");
  // Where two axes cut one dimension, the first makes the larger parts.
  for (int64_t step : llvm::seq(std::ssize(dims))) {
    int64_t axis = joins ? std::ssize(dims) - 1 - step : step;
    if (dims[axis] == -1)
      continue;
    Collectives devices = devicesAlong(op, axis);
    int64_t dim = x.axis(dims[axis]);
    need(joins || x.staticSize(dim) % devices.size() == 0, "`shard_dims` that the mesh divides");
    x = joins ? devices.allGather(x, dim) : devices.partition(x, dim);
  }
  return x;
}

} // namespace

Rules collectiveRules() {
  return {
      {"all_reduce all_reduce_async reduce_scatter", reduce},
      {"all_gather", allGather},
      {"mesh_partition", partition},
      {"all_to_all", allToAll},
      {"collective_permute", permute},
      {"collective_broadcast", broadcast},
      {"distributed_rms_norm distributed_layer_norm", distributedNorm},
      {"mesh_shard", meshShard},
  };
}

} // namespace tenon::ttmlir
