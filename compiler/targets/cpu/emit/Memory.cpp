#include "compiler/targets/cpu/emit/Memory.h"

#include "compiler/codegen/Scalar.h"
#include "compiler/support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// The caller's buffers promise no more.
constexpr unsigned alignment = 1;

Type storageType(Type element) {
  return info(element).bits < 8 ? IntegerType::get(element.getContext(), 8) : registerType(element);
}

/// The address of an index's first lane. The innermost variable and the constant are steps of their
/// own, so that accesses can share a register that is set outside the loop.
Expr addressOf(Indexer &indexer, Expr pointer, Type unit, const Index &index) {
  for (const Index &part : index.byDepth())
    pointer = advance(pointer, unit, indexer.scalar(part));
  return pointer;
}

} // namespace

Expr advance(Expr pointer, Type unit, Expr index) {
  Code &code = *pointer.code;
  return {code, LLVM::GEPOp::create(code, index.typeWith(pointer.type()), unit, pointer.value,
                                    ValueRange(index.value))};
}

Expr Buffer::load(Indexer &indexer, const Index &at, int lanes) const {
  Code &code = *pointer.code;
  Index index = at - first;
  Type stored = storageType(element);
  VectorType type = code.vectorOf(stored, lanes);
  bool mayStray = size && !index.isWithin(*size);
  auto plain = [&](Type type, const Index &position) -> Expr {
    return {code, LLVM::LoadOp::create(
                      code, type, addressOf(indexer, pointer, stored, position).value, alignment,
                      /*isVolatile=*/false, /*isNonTemporal=*/false, isConstant)};
  };

  Expr value;
  if (index.isUniform()) {
    value = code.splat(plain(stored, mayStray ? indexer.clamp(index, *size) : index), lanes);
  } else if (index.laneStep() == 1 && !mayStray && llvm::isPowerOf2_32(lanes)) {
    value = plain(type, index);
  } else {
    Expr mask = code.activeLanes(lanes), zero = code.constant(code.getZeroAttr(type));
    if (mayStray)
      mask = mask & indexer.vector(index, lanes, *size).below(*size);
    if (index.laneStep() == 1) {
      Value address = addressOf(indexer, pointer, stored, index);
      value = {code,
               LLVM::MaskedLoadOp::create(code, type, address, mask.value, zero.value, alignment)};
    } else {
      Value addresses = advance(pointer, stored, indexer.vector(index, lanes));
      value = {code, LLVM::masked_gather::create(code, type, addresses, mask.value,
                                                 ValueRange(zero.value), alignment)};
    }
  }
  return element.isInteger(1) ? value.ne(0) : value.as<arith::TruncIOp>(registerType(element));
}

void Buffer::store(Indexer &indexer, const Index &at, int lanes, Expr value) const {
  Code &code = *pointer.code;
  Type stored = storageType(element);
  Value address = addressOf(indexer, pointer, stored, at - first);
  value = value.as<arith::ExtUIOp>(stored);
  if (llvm::isPowerOf2_32(lanes))
    LLVM::StoreOp::create(code, value.value, address, alignment);
  else
    LLVM::MaskedStoreOp::create(code, value.value, address, code.activeLanes(lanes).value,
                                alignment);
}

void Buffer::prefetch(Indexer &indexer, const Index &at, const Index &bytes) const {
  Code &code = *pointer.code;
  Index offset = (at - first) * info(element).bytes() + bytes;
  constexpr unsigned forReading = 0, intoLevel2 = 2, asData = 1;
  LLVM::Prefetch::create(code, addressOf(indexer, pointer, code.getI8Type(), offset).value,
                         forReading, intoLevel2, asData);
}

} // namespace tenon::cpu
