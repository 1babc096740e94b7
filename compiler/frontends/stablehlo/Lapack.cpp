// The custom calls of `jnp.linalg`: LAPACK's in a lowering for a CPU, and XLA's own in the others.

#include "compiler/frontends/stablehlo/CustomCalls.h"
#include "compiler/ttir/build/Matrices.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

using enum LinearAlgebraOpType;
using ttir::linearAlgebra;
using ttir::Tensors;

/// Each method named after a routine gives its results, in double precision.
class Call {
public:
  Call(Lowering &b, CustomCallOp op) : b(b), op(op), a(b, op.getInputs().front()) {
    for (Value input : op.getInputs())
      inputs.emplace_back(b, input);
  }

  Tensors potrf() { return cholesky(a, isLower()); }

  Tensors trsm() {
    bool isAdjoint = option("trans_x") == 'C', isTransposed = isAdjoint || option("trans_x") == 'T';
    // Older lowerings pass a scale for the right-hand side.
    Tensor rhs = inputs.size() > 2 ? inputs[1] * inputs[2] : inputs[1];
    return {ttir::triangularSolve({.a = isAdjoint      ? adjoint(a)
                                        : isTransposed ? a.transpose(-1, -2)
                                                       : a,
                                   .rhs = rhs,
                                   .isLeft = option("side") != 'R',
                                   .isLower = isLower() != isTransposed,
                                   .hasUnitDiagonal = option("diag") == 'U'})};
  }

  Tensors gtsv() {
    Tensors r = linearAlgebra(TridiagonalSolve, inputs);
    return {inputs[0], inputs[1], inputs[2], r[0], r[1]};
  }

  // LAPACK counts pivots and columns from 1.
  Tensors getrf() {
    Tensors r = linearAlgebra(Lu, a);
    return {r[0], r[1] + 1, r[3]};
  }
  Tensors luDecomposition() {
    Tensors r = linearAlgebra(Lu, a);
    return {r[0], r[1], r[2]};
  }

  Tensors geqrf() { return linearAlgebra(Qr, a); }
  Tensors geqp3() {
    Tensors r = linearAlgebra(PivotedQr, inputs);
    return {r[0], r[1] + 1, r[2]};
  }

  Tensors orgqr() {
    return linearAlgebra(MultiplyByQ, {a, inputs[1], onDiagonal(a).to(a.element())});
  }

  Tensors ormqr() {
    return {ttir::multiplyByQ({.reflectors = a,
                               .scales = inputs[1],
                               .other = inputs[2],
                               .isLeft = option("left") != 0,
                               .isAdjoint = option("transpose") != 0})};
  }

  Tensors gehrd() {
    ttir::need(option("low") == 1 && option("high") == a.staticSize(-1),
               "to reduce the whole matrix");
    Tensors r = linearAlgebra(Hessenberg, a);
    return {r[0], r[1], zeroStatus()};
  }

  Tensors sytrd() {
    auto orient = [&](Tensor x) { return isLower() ? x : flipLast(x, x.rank() - a.rank() + 2); };
    Tensors r = linearAlgebra(Tridiagonal, orient(a));
    return {orient(r[0]), orient(r[1]), orient(r[2]), orient(r[3]), zeroStatus()};
  }

  Tensors syevd() { return linearAlgebra(Eigh, isLower() ? a : adjoint(a)); }

  /// Its options are text that begins with 1 for the lower triangle, and it has no status.
  Tensors eigh() {
    auto options = dyn_cast_if_present<StringAttr>(op.getBackendConfigAttr());
    bool upper = options && options.getValue().starts_with("0");
    Tensors r = linearAlgebra(Eigh, upper ? adjoint(a) : a);
    return {nanAfterFailure(r[0], r[2]), nanAfterFailure(r[1], r[2])};
  }

  Tensors geev() {
    bool wantsVectors = option("compute_left") != 'N' || option("compute_right") != 'N';
    Tensors r = linearAlgebra(wantsVectors ? Eig : Eigenvalues, a), results = eigenvalues(r[0]);
    auto vectors = [&](int side) {
      return wantsVectors ? r[side] : b.zeros(a.shape(), a.element());
    };
    results.append({vectors(1), vectors(2), r.back()});
    return results;
  }

  Tensors gees() {
    ttir::need(option("sort") != 'S', "to leave the eigenvalues unsorted");
    Tensors r = linearAlgebra(Schur, a), results{r[0], r[1]};
    results.append(eigenvalues(r[2]));
    results.append({zeroStatus(), r[3]});
    return results;
  }

  Tensors gesdd() {
    int64_t m = a.staticSize(-2), n = a.staticSize(-1), least = std::min(m, n);
    int64_t mode = option("mode");
    ttir::need(mode == 'A' || mode == 'S' || mode == 'N', "the mode A, S or N");
    if (mode == 'N') {
      Tensors r = linearAlgebra(SingularValues, a);
      return {a, r[0], unused(2), unused(3), r[1]};
    }
    Tensors r =
        linearAlgebra(Svd, a, {{'u', mode == 'A' ? m : least}, {'v', mode == 'A' ? n : least}});
    return {a, r[1], r[0], r[2], r[3]};
  }

private:
  /// Letters are integers here, and so are bools. 0 if absent.
  int64_t option(StringRef name) {
    auto value = dyn_cast_if_present<IntegerAttr>(op.getOption(name));
    return value ? value.getValue().getLimitedValue(INT64_MAX) : 0;
  }
  bool isLower() { return option("uplo") != 'U'; }

  Tensor zeroStatus() { return b.zeros(shapeOf(a).drop_back(2), b.builder.getI32Type()); }

  /// Zeros for a result that the routine leaves unset; a `?` in its shape may be any size.
  Tensor unused(unsigned result) {
    Shape shape = result < op.getNumResults() ? shapeOf(op.getResult(result)) : Shape();
    for (Size &size : shape)
      size = size.isUnknown() ? 1 : size;
    return b.zeros(shape, elementOf(a));
  }

  Tensor nanAfterFailure(Tensor result, Tensor status) {
    Tensor failed = b.broadcastInDim(b.cast(status, b.builder.getI1Type()), shapeOf(result),
                                     otherDims(rankOf(status), {}));
    return where(failed, NAN, result);
  }

  /// Those of a real matrix come as real and imaginary parts.
  Tensors eigenvalues(Tensor values) {
    return info(a.element()).isComplex() ? Tensors{values} : Tensors{real(values), imag(values)};
  }

  Lowering &b;
  CustomCallOp op;
  Tensors inputs;
  Tensor a;
};

struct Routine {
  StringRef names;
  Tensors (Call::*lower)();
  /// The least rank of each operand that it needs.
  SmallVector<int64_t, 4> ranks;
};

const Routine routines[] = {
    {"potrf", &Call::potrf, {2}},
    {"trsm", &Call::trsm, {2, 2}},
    {"gtsv", &Call::gtsv, {1, 1, 1, 2}},
    {"getrf", &Call::getrf, {2}},
    {"LuDecomposition", &Call::luDecomposition, {2}},
    {"geqrf Qr", &Call::geqrf, {2}},
    {"geqp3", &Call::geqp3, {2, 1}},
    {"orgqr ungqr ProductOfElementaryHouseholderReflectors", &Call::orgqr, {2, 1}},
    {"ormqr unmqr", &Call::ormqr, {2, 1, 2}},
    {"gehrd", &Call::gehrd, {2}},
    {"sytrd hetrd", &Call::sytrd, {2}},
    {"syevd heevd", &Call::syevd, {2}},
    {"Eigh", &Call::eigh, {2}},
    {"geev", &Call::geev, {2}},
    {"gees", &Call::gees, {2}},
    {"gesdd gesvd", &Call::gesdd, {2}},
};

} // namespace

Lowered lowerLinearAlgebra(Lowering &b, CustomCallOp op) {
  StringRef name = op.getCallTargetName();
  if (name.consume_front("lapack_") && name.consume_back("_ffi"))
    name = name.drop_front(); // The letter for the element type.
  const Routine *routine = llvm::find_if(routines, [&](const Routine &each) {
    return llvm::is_contained(llvm::split(each.names, ' '), name);
  });
  if (routine == std::end(routines))
    return op.emitOpError("calls @") << op.getCallTargetName() << ", which is not supported";

  OperandRange inputs = op.getInputs();
  auto hasRank = [](Value input, int64_t least) { return rankOf(input) >= least; };
  auto isScale = [&](Value extra) {
    return name == "trsm" && rankOf(extra) == 0 && elementOf(extra) == elementOf(inputs[1]);
  };
  if (!llvm::all_of(op.getOperandTypes(), isTensor) ||
      !llvm::all_of(op.getResultTypes(), isTensor) ||
      !llvm::equal(inputs.take_front(routine->ranks.size()), routine->ranks, hasRank) ||
      !llvm::all_of(inputs.drop_front(routine->ranks.size()), isScale) ||
      !isa<FloatType, ComplexType>(elementOf(inputs[0])))
    return op.emitOpError("has operands or results that do not fit @") << op.getCallTargetName();

  Values results = llvm::to_vector_of<Value>((Call(b, op).*routine->lower)());
  for (auto [result, declared] : llvm::zip(results, op.getResults()))
    result = b.cast(result, elementOf(declared));
  return results;
}

} // namespace tenon::stablehlo
