// The devices that a model is for. A device's rank is its row-major place in the mesh.
#pragma once

#include "compiler/frontends/ttmlir/Rule.h"
#include "compiler/ttir/build/Collectives.h"

namespace tenon::ttmlir {

inline constexpr llvm::StringLiteral meshesAttr = "ttcore.meshes";

/// That of `ttcore.meshes`. Empty if the module states none that can be used.
Dims statedMesh(mlir::ModuleOp module);
/// The same, or else that of Shardy's first mesh. Throws if there is none.
Dims meshFor(const Source &op);

ttir::Collectives devicesAlong(const Source &op, Ints axes);
/// The devices along `cluster_axis`, or without that along `defaultAxis`, or else all.
ttir::Collectives clusterOf(const Source &op, std::optional<int64_t> defaultAxis = {});

} // namespace tenon::ttmlir
