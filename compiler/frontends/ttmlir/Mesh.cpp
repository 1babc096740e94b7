#include "compiler/frontends/ttmlir/Mesh.h"

#include "compiler/frontends/stablehlo/Sharding.h"
#include "format/Collectives.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::ttmlir {

Dims statedMesh(ModuleOp module) {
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

Dims meshFor(const Source &op) {
  auto module = op.operation->getParentOfType<ModuleOp>();
  Dims mesh = statedMesh(module);
  if (auto shardy = module.getOps<sdy::MeshOp>(); mesh.empty() && !shardy.empty())
    if (sdy::MeshAttr first = (*shardy.begin()).getMeshAttr(); first && first.getDevices().empty())
      mesh.assign(first.getSizes());
  need(!mesh.empty(), "`ttcore.meshes` on its module, of at most ", mostRanks, " devices");
  constexpr int64_t mostElements = int64_t{1} << 56;
  need(staticSizeOf(op.operand(0)) < mostElements / llvm::product_of(mesh), "a smaller tensor");
  return mesh;
}

ttir::Collectives devicesAlong(const Source &op, Ints axes) {
  Dims mesh = meshFor(op);
  for (int64_t axis : axes)
    need(0 <= axis && axis < std::ssize(mesh), "a `cluster_axis` of the mesh ", mesh);
  return {op.b, ttir::groupsAlong(mesh, axes)};
}

ttir::Collectives clusterOf(const Source &op, std::optional<int64_t> defaultAxis) {
  if (op.attribute("cluster_axis") || defaultAxis)
    return devicesAlong(op, op.integer("cluster_axis", defaultAxis));
  return devicesAlong(op, ttir::otherDims(meshFor(op).size(), {}));
}

} // namespace tenon::ttmlir
