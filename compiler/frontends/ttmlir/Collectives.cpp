// tt-mlir's ops on several devices. A device's rank is its row-major place in the mesh.
#include "compiler/ttir/build/Collectives.h"
#include "compiler/frontends/ttmlir/Rule.h"
#include "format/Collectives.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::ttmlir {
namespace {

using ttir::Collectives;

Shape meshFor(S s) {
  Shape mesh = meshOf(s.op->getParentOfType<ModuleOp>());
  need(!mesh.empty(), "`ttcore.meshes` on its module, of at most ", mostRanks, " devices");
  constexpr int64_t mostElements = int64_t{1} << 56;
  need(sizeOf(s[0]) < mostElements / llvm::product_of(mesh), "a smaller tensor");
  return mesh;
}

/// The devices along `cluster_axis`, or else all.
Collectives cluster(S s) {
  Shape mesh = meshFor(s), all = ttir::otherDims(mesh.size(), {});
  Shape axes = s.get("cluster_axis") ? Shape{s.integer("cluster_axis")} : all;
  need(llvm::is_contained(all, axes[0]), "a `cluster_axis` of the mesh ", text(mesh));
  return {s.b, ttir::groupsAlong(mesh, axes)};
}

/// The rows of a table. The runtime checks that no device is in two.
Collectives listed(S s, StringRef name) {
  auto table = dyn_cast_if_present<DenseIntElementsAttr>(s.get(name));
  int64_t devices = llvm::product_of(meshFor(s));
  need(table && table.getType().getRank() == 2 && !table.empty() && table.size() <= 2 * devices,
       "a matrix of devices in `", name.str(), "`");
  ttir::Groups groups(table.getType().getDimSize(0));
  for (auto [index, device] : llvm::enumerate(table)) {
    need(device.ult(devices), "devices of the mesh in `", name.str(), "`");
    groups[index / table.getType().getDimSize(1)].push_back(device.getZExtValue());
  }
  return {s.b, groups};
}

int64_t divisible(S s, StringRef name, const Collectives &all) {
  int64_t dim = s[0].axis(s.integer(name));
  need(s[0].size(dim) % all.size() == 0, "a `", name.str(), "` that ", all.size(),
       " devices divide");
  return dim;
}

Results reduce(S s) {
  Collectives all = cluster(s);
  StringRef type = s.choice("reduce_type", {"sum", "mean", "max", "min", "prod"});
  Kind kind = type == "max"    ? Kind::Maximum
              : type == "min"  ? Kind::Minimum
              : type == "prod" ? Kind::Multiply
                               : Kind::Add;
  auto combine = [&](Value lhs, Value rhs) { return Array(s.b, lhs).apply(kind, Array(s.b, rhs)); };
  Array x = type == "mean" ? s[0].wide() : s[0];
  Array total(s.b, s.is("all_reduce")
                       ? all.allReduce(x, combine)
                       : all.reduceScatter(x, divisible(s, "scatter_dim", all), combine));
  return type == "mean" ? total / double(all.size()) : total;
}

Results partition(S s) {
  Collectives all = cluster(s);
  return Array(s.b, all.partition(s[0], divisible(s, "dim", all)));
}

Results allToAll(S s) {
  Collectives all = listed(s, "replica_groups");
  need(s.integer("split_count") == all.size(), "a `split_count` of ", all.size());
  return Array(
      s.b, all.allToAll(s[0], divisible(s, "split_dim", all), s[0].axis(s.integer("concat_dim"))));
}

/// Each device has a part of every row. Only the rows' mean squares travel.
Results distributedRmsNorm(S s) {
  Array x = s.optional(2) ? s[0].wide() + *s.optional(2) : s[0].wide();
  Array squares(s.b, cluster(s).allGather((x * x).mean(x.axis(-1)), x.axis(-1)));
  x = x * (squares.mean(x.axis(-1)) + s.number("epsilon", 1e-5)).apply(Kind::Rsqrt);
  return s.optional(1) ? x * *s.optional(1) : x;
}

} // namespace

Shape meshOf(ModuleOp module) {
  // As in `meshes<[<"mesh" = 1x2>]>`.
  auto meshes = module->getAttrOfType<OpaqueAttr>(meshesAttr);
  StringRef sizes = meshes ? meshes.getAttrData().split('=').second.split('>').first.trim() : "";
  Shape mesh;
  for (StringRef digits : llvm::split(sizes, 'x'))
    if (digits.getAsInteger(10, mesh.emplace_back()) || mesh.back() < 1 ||
        mesh.back() > mostRanks || llvm::product_of(mesh) > mostRanks)
      return {};
  return mesh;
}

Rules collectiveRules() {
  return {
      {"all_reduce reduce_scatter", reduce},
      {"all_gather",
       IS(Array(s.b, cluster(s).allGather(s[0], s[0].axis(s.integer("all_gather_dim")))))},
      {"mesh_partition", partition},
      {"all_to_all", allToAll},
      {"collective_permute", IS(Array(s.b, listed(s, "source_target_pairs").permute(s[0])))},
      {"collective_broadcast",
       IS(Array(s.b, listed(s, "replica_groups")
                         .broadcast(s[0], s.b.scalar(s.b.builder.getI32Type(), 0.0))))},
      {"distributed_rms_norm", distributedRmsNorm},
  };
}

} // namespace tenon::ttmlir
