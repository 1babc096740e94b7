#include "compiler/frontends/stablehlo/Matrices.h"

#include "compiler/ttir/ir/LinearAlgebraOp.h"

using namespace mlir;

namespace tenon::stablehlo {

bool isInexact(Value tensor) {
  return isa<FloatType, ComplexType>(expressedType(elementOf(tensor)));
}

Lowered Matrices::run(LinearAlgebraOpType kind, ValueRange operands,
                      std::map<char, int64_t> sizes) {
  const LinearAlgebraSignature &signature = signatureOf(kind);
  MLIRContext *context = b.builder.getContext();
  // A signature's batch is one dimension; it stands for all that come before the others.
  auto ownRank = [](std::string_view operand) { return operand.size() - 2; };
  Shape first = shapeOf(operands.front());
  Shape batch = first.drop_back(std::min(ownRank(signature.inputs[0]), first.size()));
  Size members = batch.product();

  LinearAlgebraLetters letters;
  letters.sizes = std::move(sizes);
  Values inputs;
  auto addInput = [&](std::string_view operand, Value given) {
    Shape shape = shapeOf(given);
    if (shape.size() != batch.size() + ownRank(operand) ||
        !demandEqual(shape.take_front(batch.size()), batch))
      return false;
    ElementType element = !isInexact(given)                    ? ElementType::I32
                          : isa<ComplexType>(elementOf(given)) ? ElementType::C128
                                                               : ElementType::F64;
    Tensor wide = b.cast(given, toMlirType(element, context));
    inputs.push_back(wide.reshape(join({members, shape.drop_front(batch.size())})));
    // The batch may be symbolic, so the letters get a stand-in for it.
    Dims ofOne = join({1, shape.drop_front(batch.size())}).staticValues();
    return letters.match(operand, element, Ints(ofOne).vec());
  };
  if (!llvm::equal(signature.inputs, operands, addInput))
    return b.error() << "has operands that do not fit " << fb::EnumNameLinearAlgebraOpType(kind);

  SmallVector<Type> types;
  for (std::string_view result : signature.results)
    types.push_back(tensorType(join({members, Shape(letters.shapeOf(result)).drop_front()}),
                               toMlirType(letters.elementOf(result), context)));
  auto op = ttir::LinearAlgebraOp::create(b.builder, b.location, types, inputs,
                                          fb::EnumNameLinearAlgebraOpType(kind));
  return llvm::map_to_vector(op.getResults(), [&](Value result) -> Value {
    return b.reshape(result, join({batch, shapeOf(result).drop_front()}));
  });
}

Lowered Matrices::cholesky(Value a, bool lower) {
  Lowered results = run(LinearAlgebraOpType::Cholesky, lower ? a : transpose(a));
  if (results && !lower)
    results->front() = transpose(results->front());
  return results;
}

Lowered Matrices::triangularSolve(Value a, Value rhs, bool left, bool lower, bool unitDiagonal,
                                  Transpose transposeA) {
  if (unitDiagonal)
    a = where(onDiagonal(shapeOf(a)), 1, Tensor(b, a));
  if (transposeA == Transpose::ADJOINT)
    a = conjugate(a);
  // x a = b is a' x' = b', and an upper system is a lower one read backwards.
  if ((transposeA == Transpose::NO_TRANSPOSE) != left) {
    a = transpose(a);
    lower = !lower;
  }
  rhs = left ? rhs : transpose(rhs);
  Lowered results = run(LinearAlgebraOpType::TriangularSolve,
                        {lower ? a : flip(a, 2), lower ? rhs : flip(rhs, 2)});
  if (!results)
    return results;
  Value x = lower ? results->front() : flip(results->front(), 2);
  return left ? x : transpose(x);
}

Value Matrices::conjugate(Value tensor) {
  if (!isa<ComplexType>(elementOf(tensor)))
    return tensor;
  Tensor z(b, tensor);
  return makeComplex(real(z), -imag(z));
}

Value Matrices::transpose(Value matrices) { return Tensor(b, matrices).transpose(-1, -2); }

Value Matrices::flip(Value tensor, int64_t count) {
  return b.reverse(tensor, Ints(otherDims(rankOf(tensor), {})).take_back(count));
}

Tensor Matrices::onDiagonal(const Shape &shape) {
  Type index = b.builder.getI64Type();
  Tensor rows = b.iota(shape.take_back(2), 0, index),
         columns = b.iota(shape.take_back(2), 1, index);
  return equal(rows, columns).broadcastTo(shape);
}

} // namespace tenon::stablehlo
