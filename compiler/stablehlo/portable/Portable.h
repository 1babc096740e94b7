// StableHLO's portable bytecode, in which ops are versioned and their dialect is called VHLO.
#pragma once

#include "mlir/IR/AsmState.h"
#include "mlir/IR/Block.h"
#include "mlir/IR/Location.h"

namespace tenon::stablehlo {

/// Reads MLIR bytecode into `block` as StableHLO, unverified. `file` is where errors are reported.
mlir::LogicalResult readPortable(llvm::StringRef bytecode, mlir::Location file, mlir::Block &block);

/// Makes `config` decode VHLO's types and attributes straight to those that StableHLO uses.
void addPortableDecoders(mlir::BytecodeReaderConfig &config);

} // namespace tenon::stablehlo
