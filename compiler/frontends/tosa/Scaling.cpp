// Fixed-point arithmetic: rescale, mul and table.
#include "compiler/frontends/tosa/Converter.h"

using namespace mlir;

namespace tenon::tosa {

Tensor applyScale(Tensor value, Tensor multiplier, Tensor shift, bool doubleRound) {
  Kind kind = doubleRound ? Kind::ApplyScaleDoubleRound : Kind::ApplyScale;
  Type element = value.element();
  return value.builder().elementwise(kind, {value, multiplier.to(element), shift.to(element)});
}

namespace {

Lowered lowerRescale(Converter &b, RescaleOp op) {
  Type from = getElementTypeOrSelf(op.getInput()), to = b.stored(op);
  Tensor x = b[op.getInput()];
  if (!elementOf(x).isInteger() || !to.isInteger())
    return b.error() << "needs integers";
  int fromBits = info(elementOf(x)).bits, toBits = info(to).bits;
  bool doubleRound = op.getRoundingMode() == RoundingMode::DOUBLE_ROUND;
  bool fromUnsigned = op.getInputUnsigned(), toUnsigned = op.getOutputUnsigned();
  if (b.errorIf(op.getScale32() && from.isInteger(48), "scale32 with an input of i48") ||
      b.errorIf(!op.getScale32() && doubleRound, "DOUBLE_ROUND without scale32") ||
      b.errorIf(fromUnsigned && toUnsigned, "input_unsigned with output_unsigned") ||
      b.errorIf((fromUnsigned || toUnsigned) && std::max(fromBits, toBits) > 16,
                "input_unsigned or output_unsigned with a type wider than 16 bits"))
    return std::nullopt;

  // A zero point has the signedness of its tensor, whatever its type says.
  Type wide = b.builder.getIntegerType(std::max(fromBits, toBits) > 32 ? 64 : 32),
       i32 = b.builder.getI32Type();
  Type in = fromUnsigned ? b.unsignedType(fromBits) : elementOf(x);
  Type out = toUnsigned ? b.unsignedType(toBits) : to;
  Tensor value = x.to(in).to(wide) - b.single(op.getInputZp()).to(in).to(wide);
  auto perChannel = [&](Value operand) {
    return op.getPerChannel() ? b[operand] : b.single(operand);
  };
  Tensor scaled =
      applyScale(value, perChannel(op.getMultiplier()), perChannel(op.getShift()), doubleRound);
  if (toBits > 32)
    return scaled.to(to);
  Tensor outputZero = b.single(op.getOutputZp()).to(out).to(i32);
  return (scaled.to(i32) + outputZero).saturateTo(out).to(to);
}

Lowered lowerMul(Converter &b, MulOp op) {
  Tensor x = b[op.getInput1()], y = b[op.getInput2()], shift = b.single(op.getShift());
  Type to = b.stored(op);
  if (b.errorIf(!ttir::broadcastShape({x, y}), "the operands do not broadcast") ||
      b.errorIf(!elementOf(x).isInteger(32) && ttir::splatValue(shift) && !isZero(shift),
                "a shift for a type other than i32"))
    return std::nullopt;
  if (!elementOf(x).isInteger(32) || isZero(shift))
    return x.to(to) * y.to(to);
  return applyScale(x.to(to), y, shift, /*doubleRound=*/false);
}

Lowered lowerTable(Converter &b, TableOp op) {
  Tensor x = b[op.getInput1()], table = b[op.getTable()];
  bool isWide = elementOf(x).isInteger(16);
  if (!isWide && !elementOf(x).isInteger(8))
    return b.error() << "needs an input of i8 or i16";
  if (int64_t wanted = isWide ? 513 : 256; staticSizeOf(table) != wanted)
    return b.error() << "needs a table of " << wanted << " entries, not " << staticSizeOf(table);
  auto entry = [&](Tensor index) {
    return b.gatherSlices(table, index, {0}, {1}).reshape(shapeOf(x));
  };
  Type i32 = b.builder.getI32Type();
  // The table begins at the lowest value of the type.
  int signedOffset = isWide ? 32768 : 128;
  Tensor position = x.to(i32) + (info(x.element()).isSigned() ? signedOffset : 0);
  if (!isWide)
    return entry(position);
  // The top 9 bits choose an entry, and the low 7 interpolate towards the next.
  Tensor index = position >> 7;
  Tensor base = entry(index).to(i32), next = entry(index + 1).to(i32);
  return (base << 7) + (next - base) * (position & 127);
}

} // namespace

void addScalingRules(Rules &rules) { rules.add(lowerRescale, lowerMul, lowerTable); }

} // namespace tenon::tosa
