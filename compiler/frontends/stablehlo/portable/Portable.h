// StableHLO's portable bytecode, in which ops are versioned and their dialect is called VHLO.
#pragma once

#include "compiler/support/bytecode/Bytecode.h"

namespace tenon::stablehlo {

/// Reads MLIR bytecode into `block` as StableHLO, unverified. `file` is where errors are reported.
mlir::LogicalResult readPortable(llvm::StringRef bytecode, mlir::Location file, mlir::Block &block);

/// These decode VHLO's types and attributes straight to those that StableHLO uses.
extern const std::array<bytecode::Encoding, 2> portableEncodings;

} // namespace tenon::stablehlo
