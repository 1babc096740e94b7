#include "compiler/targets/cpu/emit/Memory.h"

#include "compiler/codegen/Convert.h"
#include "compiler/support/Types.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// The caller's buffers promise no more.
constexpr unsigned alignment = 1;

/// An element of less than a byte has one to itself.
Type storageType(Type element) {
  return info(element).bits < 8 ? IntegerType::get(element.getContext(), 8) : registerType(element);
}

/// The address of an index's first lane. The innermost variable and the constant are steps of their
/// own, so that accesses can share a register that is set outside the loop.
Value addressOf(Indexer &indexer, Expr pointer, Type unit, const Index &index) {
  for (const Index &summand : index.byLoopDepth())
    pointer = advance(pointer, unit, indexer.scalar(summand));
  return pointer;
}

/// Gives elements of the `storageType`. `index` counts from the buffer's pointer.
Expr loadStored(const Buffer &buffer, Indexer &indexer, const Index &index, Lanes lanes) {
  Code &code = *buffer.pointer.code;
  Type stored = storageType(buffer.element);
  VectorType type = code.vectorOf(stored, lanes);
  bool mayStray = buffer.size && !index.isWithin(*buffer.size);
  bool isAdjacent = index.laneStep() == 1;
  auto loadUnmasked = [&](Type loaded, const Index &position) -> Expr {
    Value address = addressOf(indexer, buffer.pointer, stored, position);
    return {code, LLVM::LoadOp::create(code, loaded, address, alignment, /*isVolatile=*/false,
                                       /*isNonTemporal=*/false, buffer.isConstant)};
  };

  if (index.isUniform()) {
    Index position = mayStray ? indexer.clamp(index, *buffer.size) : index;
    return code.splat(loadUnmasked(stored, position), lanes);
  }
  if (isAdjacent && !mayStray && lanes.areAll())
    return loadUnmasked(type, index);

  Expr mask = code.activeLanes(lanes);
  Value ifMasked = code.zero(type);
  if (mayStray)
    mask = mask & indexer.vector(index, lanes, *buffer.size).below(*buffer.size);
  if (isAdjacent) {
    Value address = addressOf(indexer, buffer.pointer, stored, index);
    return {code, LLVM::MaskedLoadOp::create(code, type, address, mask.value, ifMasked, alignment)};
  }
  Value addresses = advance(buffer.pointer, stored, indexer.vector(index, lanes));
  return {code, LLVM::masked_gather::create(code, type, addresses, mask.value, ValueRange(ifMasked),
                                            alignment)};
}

} // namespace

Expr advance(Expr pointer, Type unit, Expr index) {
  Code &code = *pointer.code;
  return {code, LLVM::GEPOp::create(code, index.typeWith(pointer.type()), unit, pointer.value,
                                    ValueRange(index.value))};
}

Expr Buffer::load(Indexer &indexer, const Index &at, Lanes lanes) const {
  Expr stored = loadStored(*this, indexer, at - first, lanes);
  return element.isInteger(1) ? stored.ne(0) : stored.as<arith::TruncIOp>(registerType(element));
}

void Buffer::store(Indexer &indexer, const Index &at, Lanes lanes, Expr value) const {
  Code &code = *pointer.code;
  Type type = storageType(element);
  Value address = addressOf(indexer, pointer, type, at - first);
  Value stored = value.as<arith::ExtUIOp>(type);
  if (lanes.areAll())
    LLVM::StoreOp::create(code, stored, address, alignment);
  else
    LLVM::MaskedStoreOp::create(code, stored, address, code.activeLanes(lanes).value, alignment);
}

void Buffer::prefetch(Indexer &indexer, const Index &at, const Index &bytes) const {
  Code &code = *pointer.code;
  Index offset = (at - first) * info(element).bytes() + bytes;
  Value address = addressOf(indexer, pointer, code.getI8Type(), offset);
  constexpr unsigned forReading = 0, intoLevel2 = 2, asData = 1;
  LLVM::Prefetch::create(code, address, forReading, intoLevel2, asData);
}

Buffer Scratch::take(Type element, Size count) {
  Code &code = *pointer.code;
  Expr start = advance(pointer, code.getI8Type(), code.size(usedBytes));
  usedBytes += roundUp(count * info(element).bytes(), cacheLineBytes);
  return {.pointer = start, .element = element};
}

} // namespace tenon::cpu
