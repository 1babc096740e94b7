// Ops that make a tensor from numbers alone.
#include "compiler/frontends/aten/Rule.h"
#include "compiler/ttir/build/Functions.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

template <int value>
Results filledWith(const Call &op) {
  return op.b.scalar(op.element(), value).broadcastTo(op.shape());
}

Results full(const Call &op) {
  Call::Name name = op.has("fill_value") ? "fill_value" : op.has("value") ? "value" : "s";
  return op.as(name, op.element()).broadcastTo(op.shape());
}

Size lengthOf(const Call &op) {
  need(op.shape().size() == 1, "a vector as its result");
  return op.shape().front();
}

/// PyTorch computes `start + step * i` in 64 bits, or in f32 for a narrower float.
Results arange(const Call &op) {
  OpBuilder &builder = op.b.builder;
  Type element = op.element(), wide = element.isF32() ? builder.getF64Type() : computeType(element);
  auto isConstant = [&](Call::Name name, double value) {
    return !op.has(name) || op.constant(name) == value;
  };
  if (isConstant("start", 0) && isConstant("step", 1))
    return op.b.iota(lengthOf(op), 0, computeType(element));
  Tensor steps = op.b.iota(lengthOf(op), 0, wide);
  if (!isConstant("step", 1))
    steps = steps * op.as("step", wide);
  return steps + op.as("start", wide);
}

/// The first half counts from `start` and the second from `end`, so that both are exact.
Tensor evenlySpaced(const Call &op, Tensor start, Tensor end) {
  Size count = lengthOf(op);
  if (count == 1)
    return start;
  Tensor index = positions(op.b, count);
  Tensor step = (end - start) / sizeLike(start, count - 1);
  Tensor fromStart = start + step * index.to(start.element());
  Tensor fromEnd = end - step * (sizeLike(index, count - 1) - index).to(start.element());
  return where(index < sizeLike(index, count / 2), fromStart, fromEnd);
}

Type doubleFor(Type element) {
  Type f64 = Float64Type::get(element.getContext());
  return info(element).isComplex() ? ComplexType::get(f64) : f64;
}

Results linspace(const Call &op) {
  Type element = op.element(),
       wide = element.isInteger() ? doubleFor(element) : computeType(element);
  auto bound = [&](Call::Name name) { return op.as(name, element).to(wide); };
  return evenlySpaced(op, bound("start"), bound("end"));
}

Results logspace(const Call &op) {
  Type element = op.element(), wide = doubleFor(element);
  auto bound = [&](Call::Name name) { return op.as(name, element).to(wide); };
  if (lengthOf(op) == 1)
    return pow(op.as("base", wide), op.as("start", wide));
  return pow(op.as("base", wide), evenlySpaced(op, bound("start"), bound("end")));
}

Results draw(const Call &op) {
  Type u64 = op.b.unsignedType(64);
  return randomBits(op.as("seed", u64).expectRank(0), op.as("stream", u64), op.shape());
}

} // namespace

Rules creationRules() {
  return {
      // The elements of an empty tensor may be anything.
      {"zeros zeros_like new_zeros zero empty.memory_format empty_like empty_strided "
       "empty_permuted new_empty new_empty_strided _efficientzerotensor",
       filledWith<0>},
      {"ones ones_like new_ones", filledWith<1>},
      {"full full_like new_full fill.Scalar fill.Tensor scalar_tensor", full},
      {"arange arange.start arange.start_step prims.iota", arange},
      {"linspace linspace.Tensor_Tensor linspace.Tensor_Scalar linspace.Scalar_Tensor", linspace},
      {"logspace logspace.Tensor_Tensor logspace.Tensor_Scalar logspace.Scalar_Tensor", logspace},
      {"tenon.random_bits", draw},
  };
}

} // namespace tenon::aten
