// Conversions between element types.
#include "compiler/frontends/onnx/rules/Common.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

/// The type of 8 bits that is only an exponent, which is that of an f32.
Tensor toPowerOfTwo(Tensor x, Type element, StringRef rounding, bool saturates) {
  constexpr double nanCode = 255, mantissaBits = 23, half = 1 << 22;
  OpBuilder &builder = x.builder().builder;
  Tensor real = x.to(builder.getF32Type());
  Tensor bits = abs(real).bitcast(builder.getI32Type());
  double addend = rounding == "up" ? 2 * half - 1 : rounding == "nearest" ? half : 0;
  // The least power is a subnormal of f32, so below it there is nothing to round to.
  Tensor code = where(bits <= half, 0, (bits + addend) >> mantissaBits);
  code = saturates ? minimum(code, nanCode - 1) : where(bits < half, nanCode, code);
  return where(isNaN(real), nanCode, code).to(x.builder().unsignedType(8)).bitcast(element);
}

Tensor castAsAsked(const Node &node, Type element) {
  need(bool(element), "a type to cast to");
  bool saturates = node.flag("saturate", true);
  StringRef rounding = node.choice("round_mode", {"up", "down", "nearest"});
  Tensor x = node.input(0);
  if (isa<Float8E8M0FNUType>(element) && x.element() != element)
    return toPowerOfTwo(x, element, rounding, saturates);
  return convert(x, element, saturates);
}

Results cast(const Node &node) { return castAsAsked(node, node.type("to")); }
Results castLike(const Node &node) { return castAsAsked(node, node.input(1).element()); }

Results bitCast(const Node &node) {
  Tensor x = node.input(0);
  Type element = node.type("to");
  need(bool(element), "a type to cast to");
  // To ONNX a bool is a byte.
  if (info(x.element()).isBool())
    x = x.to(node.b.unsignedType(8));
  return info(element).isBool() ? x.bitcast(node.b.unsignedType(8)).toBool() : x.bitcast(element);
}

} // namespace

Tensor convert(Tensor x, Type element, bool saturates) {
  const ElementInfo &from = info(x.element()), &to = info(element);
  if (x.element() == element)
    return x;
  need(!from.isComplex() && !to.isComplex(), "real elements");
  // What is out of range is undefined. Every other runtime wraps it, as C does from an int.
  if (from.isFloat() && element.isInteger() && !to.isBool() && to.bits < 32)
    x = x.to(x.builder().builder.getI32Type());
  bool hasOnlyNumbers = to.nonFinite == NonFinite::None;
  if (to.isFloat() && to.bits <= 8 && (saturates || hasOnlyNumbers)) {
    const llvm::fltSemantics &format = llvm::cast<FloatType>(element).getFloatSemantics();
    double largest = APFloat::getLargest(format).convertToDouble();
    x = clip(x.atLeastF32(), -largest, largest);
  }
  return x.to(element);
}

Rules castRules() { return {{"Cast", cast}, {"CastLike", castLike}, {"BitCast", bitCast}}; }

} // namespace tenon::onnx
