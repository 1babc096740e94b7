// What the file of each family of ops needs. CMakeLists.txt says how to add a family.
#pragma once

#include "compiler/frontends/stablehlo/Attributes.h"
#include "compiler/frontends/stablehlo/Checker.h"
#include "compiler/frontends/stablehlo/Lowering.h"
#include "compiler/frontends/stablehlo/Syntax.h"
#include "compiler/support/Constants.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"

#include "compiler/frontends/stablehlo/Interfaces.h.inc"

namespace tenon::stablehlo {

using ttir::Kind;

/// The positions of `values`, from the least value's to the greatest's. It inverts a permutation.
inline Dims ascendingOrder(Ints values) {
  Dims order = otherDims(values.size(), {});
  llvm::sort(order, [&](int64_t a, int64_t b) { return values[a] < values[b]; });
  return order;
}

/// The constraints and the conversion of an op that has a row in format/elementwise.toml.
bool checkRow(Checker &c, mlir::Operation *op, Kind kind);
Lowered lowerRow(Lowering &b, mlir::Operation *op, Kind kind);

/// Whether `name` is an op of CHLO that may come as a composite or a custom call, because the
/// portable form of StableHLO cannot hold it.
bool travelsWrapped(llvm::StringRef name, mlir::MLIRContext *context);

/// Gives `dialect` those of `Ops` that belong to it.
template <class... Ops>
void addOps(mlir::Dialect &dialect) {
  ((Ops::getOperationName().split('.').first == dialect.getNamespace()
        ? mlir::RegisteredOperationName::insert<Ops>(dialect)
        : void()),
   ...);
}

} // namespace tenon::stablehlo
