// The custom calls of `jnp.linalg`: LAPACK's in a lowering for a CPU, and XLA's own in the others.

#include "compiler/frontends/stablehlo/CustomCalls.h"
#include "compiler/frontends/stablehlo/Matrices.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

using enum LinearAlgebraOpType;

/// Each method named after a routine gives its results, in double precision.
class Call : Matrices {
public:
  Call(Lowering &b, CustomCallOp op) : Matrices(b), op(op), inputs(op.getInputs()), a(inputs[0]) {}

  Lowered potrf() { return cholesky(a, isLower()); }

  Lowered trsm() {
    Transpose transposeA = option("trans_x") == 'C'   ? Transpose::ADJOINT
                           : option("trans_x") == 'T' ? Transpose::TRANSPOSE
                                                      : Transpose::NO_TRANSPOSE;
    // Older lowerings pass a scale for the right-hand side.
    Tensor rhs(b, inputs[1]);
    if (inputs.size() > 2)
      rhs = rhs * Tensor(b, inputs[2]);
    return triangularSolve(a, rhs, option("side") != 'R', isLower(), option("diag") == 'U',
                           transposeA);
  }

  Lowered gtsv() {
    return then(run(TridiagonalSolve, inputs),
                [&](Values r) -> Values { return {inputs[0], inputs[1], inputs[2], r[0], r[1]}; });
  }

  Lowered getrf() {
    return then(run(Lu, a), [&](Values r) -> Values { return {r[0], fromOne(r[1]), r[3]}; });
  }
  Lowered luDecomposition() {
    return then(run(Lu, a), [&](Values r) -> Values { return {r[0], r[1], r[2]}; });
  }

  Lowered geqrf() { return run(Qr, a); }
  Lowered geqp3() {
    return then(run(PivotedQr, inputs),
                [&](Values r) -> Values { return {r[0], fromOne(r[1]), r[2]}; });
  }

  Lowered orgqr() {
    return run(MultiplyByQ, {a, inputs[1], b.cast(onDiagonal(shapeOf(a)), elementOf(a))});
  }

  /// From the right, c Q is the adjoint of Q* c*.
  Lowered ormqr() {
    bool left = option("left");
    auto kind = bool(option("transpose")) == left ? MultiplyByAdjointQ : MultiplyByQ;
    return then(run(kind, {a, inputs[1], left ? inputs[2] : adjoint(inputs[2])}),
                [&](Values r) -> Values { return {left ? r[0] : adjoint(r[0])}; });
  }

  Lowered gehrd() {
    if (option("low") != 1 || option("high") != Tensor(b, a).staticSize(-1))
      return b.error() << "must reduce the whole matrix";
    return then(run(Hessenberg, a), [&](Values r) -> Values { return {r[0], r[1], zeroStatus()}; });
  }

  Lowered sytrd() {
    auto orient = [&](Value x) { return isLower() ? x : flip(x, rankOf(x) - rankOf(a) + 2); };
    return then(run(Tridiagonal, orient(a)), [&](Values r) -> Values {
      return {orient(r[0]), orient(r[1]), orient(r[2]), orient(r[3]), zeroStatus()};
    });
  }

  Lowered syevd() { return run(Eigh, isLower() ? a : adjoint(a)); }

  /// Its options are text that begins with 1 for the lower triangle, and it has no status.
  Lowered eigh() {
    auto options = dyn_cast_if_present<StringAttr>(op.getBackendConfigAttr());
    bool upper = options && options.getValue().starts_with("0");
    return then(run(Eigh, upper ? adjoint(a) : a), [&](Values r) -> Values {
      return {nanAfterFailure(r[0], r[2]), nanAfterFailure(r[1], r[2])};
    });
  }

  Lowered geev() {
    return then(run(Eig, a), [&](Values r) {
      Values results = eigenvalues(r[0]);
      results.append({r[1], r[2], r[3]});
      return results;
    });
  }

  Lowered gees() {
    if (option("sort") == 'S')
      return b.error() << "cannot sort the eigenvalues";
    return then(run(Schur, a), [&](Values r) {
      Values results{r[0], r[1]};
      results.append(eigenvalues(r[2]));
      results.append({zeroStatus(), r[3]});
      return results;
    });
  }

  Lowered gesdd() {
    Tensor matrices(b, a);
    int64_t m = matrices.staticSize(-2), n = matrices.staticSize(-1), least = std::min(m, n);
    int64_t mode = option("mode");
    if (mode == 'A' || mode == 'S')
      return then(run(Svd, a, {{'u', mode == 'A' ? m : least}, {'v', mode == 'A' ? n : least}}),
                  [&](Values r) -> Values { return {a, r[1], r[0], r[2], r[3]}; });
    if (mode != 'N')
      return b.error() << "needs the mode A, S or N";
    return then(run(SingularValues, a),
                [&](Values r) -> Values { return {a, r[0], unused(2), unused(3), r[1]}; });
  }

private:
  static Lowered then(Lowered results, function_ref<Values(Values)> arrange) {
    return results ? Lowered(arrange(*results)) : results;
  }

  /// Letters are integers here, and so are bools. 0 if absent.
  int64_t option(StringRef name) {
    auto value = dyn_cast_if_present<IntegerAttr>(op.getOption(name));
    return value ? value.getValue().getLimitedValue(INT64_MAX) : 0;
  }
  bool isLower() { return option("uplo") != 'U'; }

  Value fromOne(Value indices) { return Tensor(b, indices) + 1; }
  Value zeroStatus() { return b.zeros(shapeOf(a).drop_back(2), b.builder.getI32Type()); }

  /// Zeros for a result that the routine leaves unset; a `?` in its shape may be any size.
  Value unused(unsigned result) {
    Shape shape = result < op.getNumResults() ? shapeOf(op.getResult(result)) : Shape();
    for (Size &size : shape)
      size = size.isUnknown() ? 1 : size;
    return b.zeros(shape, elementOf(a));
  }

  Value nanAfterFailure(Value result, Value status) {
    Tensor failed = b.broadcastInDim(b.cast(status, b.builder.getI1Type()), shapeOf(result),
                                     otherDims(rankOf(status), {}));
    return where(failed, NAN, Tensor(b, result));
  }

  /// Those of a real matrix come as real and imaginary parts.
  Values eigenvalues(Value values) {
    if (isa<ComplexType>(elementOf(a)))
      return {values};
    Tensor z(b, values);
    return {real(z), imag(z)};
  }

  CustomCallOp op;
  Values inputs;
  Value a;
};

struct Routine {
  StringRef names;
  Lowered (Call::*lower)();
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
      !llvm::all_of(inputs.drop_front(routine->ranks.size()), isScale) || !isInexact(inputs[0]))
    return op.emitOpError("has operands or results that do not fit @") << op.getCallTargetName();

  Lowered results = (Call(b, op).*routine->lower)();
  if (results)
    for (auto [result, declared] : llvm::zip(*results, op.getResults()))
      result = b.cast(result, elementOf(declared));
  return results;
}

} // namespace tenon::stablehlo
