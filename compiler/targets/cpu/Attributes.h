// The marks that the passes of the cpu target leave in the IR for one another.
#pragma once

#include "llvm/ADT/StringRef.h"

namespace tenon::cpu {

/// The module, inside the program's, that holds the kernels until they are linked.
inline constexpr llvm::StringLiteral kernelModuleName = "kernels";

// From prepare/.

/// Of a dot whose right side is a view of weights in panels.
inline constexpr llvm::StringLiteral packedAttr = "cpu.packed";
/// Of a dot of narrow elements that takes 32 bits of K at a step. If it is packed, its panels hold
/// those in each lane.
inline constexpr llvm::StringLiteral groupedAttr = "cpu.grouped";
/// Of a multiply of i32 whose factors fit i16, the first with no sign. As pairs of i16 they then
/// have the same product.
inline constexpr llvm::StringLiteral wordsAttr = "cpu.words";

// From fuse/.

/// Of the root of each loop nest in a kernel.
inline constexpr llvm::StringLiteral rootAttr = "cpu.root";
/// Of a kernel of several nests: `Parts::sections`.
inline constexpr llvm::StringLiteral partsAttr = "cpu.parts";
/// The same for `Parts::rows` and `Parts::rowsPerPart`, unless all parts are equal.
inline constexpr llvm::StringLiteral rowsAttr = "cpu.rows";

} // namespace tenon::cpu
