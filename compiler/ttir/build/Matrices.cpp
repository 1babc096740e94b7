#include "compiler/ttir/build/Matrices.h"

#include "compiler/ttir/build/Functions.h"
#include "compiler/ttir/ir/LinearAlgebraOp.h"

using namespace mlir;

namespace tenon::ttir {

using enum LinearAlgebraOpType;

/// The type that an operand of `given` takes, by its letter in a signature.
static ElementType operandType(char letter, Type given) {
  const ElementInfo &element = info(given);
  bool isSingle =
      element.isComplex() ? element.bits <= 64 : element.isFloat() && element.bits <= 32;
  if (letter == 'Z')
    return isSingle ? ElementType::C64 : ElementType::C128;
  if (letter == 'F')
    return isSingle ? ElementType::F32 : ElementType::F64;
  if (given.isInteger())
    return ElementType::I32;
  return element.isComplex() ? ElementType::C128 : ElementType::F64;
}

Tensors linearAlgebra(LinearAlgebraOpType kind, ArrayRef<Tensor> operands,
                      std::map<char, int64_t> sizes) {
  Builder &b = operands.front().builder();
  const LinearAlgebraSignature &signature = signatureOf(kind);
  MLIRContext *context = b.builder.getContext();
  // A signature's batch is one dimension; it stands for all that come before the others.
  auto ownRank = [](std::string_view operand) { return operand.size() - 2; };
  Shape first = operands.front().shape();
  Shape batch = first.drop_back(std::min(ownRank(signature.inputs[0]), first.size()));
  Size members = batch.product();

  LinearAlgebraLetters letters;
  letters.sizes = std::move(sizes);
  Builder::Values inputs;
  auto addInput = [&](std::string_view operand, Tensor given) {
    Shape shape = given.shape();
    if (shape.size() != batch.size() + ownRank(operand) ||
        !demandEqual(shape.take_front(batch.size()), batch))
      return false;
    ElementType element = operandType(operand.front(), given.element());
    Tensor wide = given.to(toMlirType(element, context));
    inputs.push_back(wide.reshape(join({members, shape.drop_front(batch.size())})));
    // The batch may be symbolic, so the letters get a stand-in for it.
    Dims ofOne = join({1, shape.drop_front(batch.size())}).staticValues();
    return letters.match(operand, element, Ints(ofOne).vec());
  };
  need(llvm::equal(signature.inputs, operands, addInput), "operands that fit ",
       fb::EnumNameLinearAlgebraOpType(kind));

  SmallVector<Type> types;
  for (std::string_view result : signature.results)
    types.push_back(tensorType(join({members, Shape(letters.shapeOf(result)).drop_front()}),
                               toMlirType(letters.elementOf(result), context)));
  auto op = LinearAlgebraOp::create(b.builder, b.location, types, inputs,
                                    fb::EnumNameLinearAlgebraOpType(kind));
  return llvm::map_to_vector(op.getResults(), [&](Value result) {
    return b.reshape(result, join({batch, shapeOf(result).drop_front()}));
  });
}

Tensors cholesky(Tensor a, bool isLower) {
  Tensors results = linearAlgebra(Cholesky, isLower ? a : a.transpose(-1, -2));
  if (!isLower)
    results.front() = results.front().transpose(-1, -2);
  return results;
}

Tensor triangularSolve(const TriangularSystem &system) {
  auto [a, rhs, isLeft, isLower, hasUnitDiagonal] = system;
  if (hasUnitDiagonal)
    a = where(onDiagonal(a), 1, a);
  // x a = b is a' x' = b', and an upper system is a lower one read backwards.
  auto asLeft = [&](Tensor x) { return isLeft ? x : x.transpose(-1, -2); };
  auto asLower = [&](Tensor x) { return isLower == isLeft ? x : flipLast(x, 2); };
  Tensor x = linearAlgebra(TriangularSolve, {asLower(asLeft(a)), asLower(asLeft(rhs))}).front();
  return asLeft(asLower(x));
}

/// From the right, c Q is the adjoint of Q* c*.
Tensor multiplyByQ(const ProductWithQ &product) {
  const auto &[reflectors, scales, other, isLeft, isAdjoint] = product;
  auto kind = isAdjoint == isLeft ? MultiplyByAdjointQ : MultiplyByQ;
  auto asLeft = [&](Tensor x) { return isLeft ? x : adjoint(x); };
  return asLeft(linearAlgebra(kind, {reflectors, scales, asLeft(other)}).front());
}

static Tensor transformAlong(LinearAlgebraOpType kind, Tensor x, int64_t dim,
                             const std::map<char, int64_t> &sizes = {}) {
  dim = x.axis(dim);
  Shape before = x.shape().take_front(dim), after = x.shape().drop_front(dim + 1);
  // Only the batch may be symbolic.
  if (!after.isStatic())
    return transformAlong(kind, x.transpose(dim, -1), -1, sizes).transpose(dim, -1);
  Tensor signals = x.reshape(join({before, x.size(dim), after.product()}));
  Tensor result = linearAlgebra(kind, signals, sizes).front();
  return result.reshape(join({before, result.size(dim), after}));
}

Tensor fourierTransform(Tensor x, int64_t dim, bool isInverse) {
  return transformAlong(isInverse ? InverseAxisFft : AxisFft, x, dim);
}

Tensor halfSpectrumOf(Tensor signal, int64_t dim) { return transformAlong(RealFft, signal, dim); }

Tensor realSignalOf(Tensor half, int64_t dim, int64_t length) {
  Tensor used = half.slice(dim, 0, halfSpectrum(length));
  return transformAlong(InverseRealFft, used, dim, {{'n', length}});
}

Tensor adjoint(Tensor matrices) { return conjugate(matrices.transpose(-1, -2)); }

Tensor flipLast(Tensor x, int64_t count) {
  return x.builder().reverse(x, Ints(otherDims(x.rank(), {})).take_back(count));
}

Tensor onDiagonal(Tensor matrices) {
  return equal(matrices.indicesAlong(-2), matrices.indicesAlong(-1)).broadcastTo(matrices.shape());
}

} // namespace tenon::ttir
