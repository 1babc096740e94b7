// tt-mlir's ops on several devices. A device's rank is its row-major place in the mesh.
#include "compiler/ttir/build/Collectives.h"
#include "compiler/frontends/ttmlir/Rule.h"
#include "format/Collectives.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::ttmlir {
namespace {

using ttir::Collectives;

Dims meshFor(const Source &op) {
  Dims mesh = meshOf(op.operation->getParentOfType<ModuleOp>());
  need(!mesh.empty(), "`ttcore.meshes` on its module, of at most ", mostRanks, " devices");
  constexpr int64_t mostElements = int64_t{1} << 56;
  need(staticSizeOf(op.operand(0)) < mostElements / llvm::product_of(mesh), "a smaller tensor");
  return mesh;
}

/// The devices along `cluster_axis`, or else all.
Collectives cluster(const Source &op) {
  Dims mesh = meshFor(op), allAxes = ttir::otherDims(mesh.size(), {});
  Dims axes = op.attribute("cluster_axis") ? Dims{op.integer("cluster_axis")} : allAxes;
  need(llvm::is_contained(allAxes, axes[0]), "a `cluster_axis` of the mesh ", mesh);
  return {op.b, ttir::groupsAlong(mesh, axes)};
}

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
  Collectives devices = cluster(op);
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
  Tensor total = op.is("all_reduce")
                     ? devices.allReduce(x, combine)
                     : devices.reduceScatter(x, dividedDim(op, "scatter_dim", devices), combine);
  return type == "mean" ? total / devices.size() : total;
}

Results allGather(const Source &op) {
  Tensor x = op.operand(0);
  return cluster(op).allGather(x, x.axis(op.integer("all_gather_dim")));
}

Results partition(const Source &op) {
  Collectives devices = cluster(op);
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

/// Each device has a part of every row. Only the rows' mean squares travel.
Results distributedRmsNorm(const Source &op) {
  Tensor x = op.operand(0).atLeastF32();
  if (Tensor residual = op.optionalOperand(2))
    x = x + residual;
  Tensor meanSquares = cluster(op).allGather((x * x).mean(-1), x.axis(-1));
  x = x * rsqrt(meanSquares.mean(-1) + op.number("epsilon", 1e-5));
  Tensor weight = op.optionalOperand(1);
  return weight ? x * weight : x;
}

} // namespace

Dims meshOf(ModuleOp module) {
  // As in `meshes<[<"mesh" = 1x2>]>`.
  auto meshes = module->getAttrOfType<OpaqueAttr>(meshesAttr);
  StringRef sizes = meshes ? meshes.getAttrData().split('=').second.split('>').first.trim() : "";
  Dims mesh;
  for (StringRef digits : llvm::split(sizes, 'x')) {
    int64_t size = 0;
    if (!llvm::to_integer(digits, size, 10) || size < 1 ||
        size > mostRanks / llvm::product_of(mesh))
      return {};
    mesh.push_back(size);
  }
  return mesh;
}

Rules collectiveRules() {
  return {
      {"all_reduce reduce_scatter", reduce},
      {"all_gather", allGather},
      {"mesh_partition", partition},
      {"all_to_all", allToAll},
      {"collective_permute", permute},
      {"collective_broadcast", broadcast},
      {"distributed_rms_norm", distributedRmsNorm},
  };
}

} // namespace tenon::ttmlir
