#include "runtime/host/ThreadPool.h"
#include "runtime/ops/Ops.h"
#include "runtime/ops/linear_algebra/Problem.h"

namespace tenon::runtime {
namespace {

using namespace algebra;
using enum LinearAlgebraOpType;

template <class T>
Solver solverOf(const fb::LinearAlgebraOp &op) {
  if (Solver tuned = op.is_tuned() ? tunedSolver<T>(op.type()) : nullptr)
    return tuned;
  Solver direct = directSolver<T>(op.type());
  return [plain = direct ? direct : spectralSolver<T>(op.type())](Problem p) {
    p.clearResults();
    plain(p);
  };
}

/// One member of a batch, without its data.
Operand memberOf(const TensorType &type) {
  int64_t rows = type.rank() > 1 ? type.shape[1] : 1, columns = type.rank() > 2 ? type.shape[2] : 1;
  return {nullptr, rows, columns, size_t(rows * columns * info(type.element).bytes())};
}

Routine prepareBatch(const Solver &solve, const Signature &signature) {
  Operands shapes{{}, signature.inputs.size()};
  double bytes = 0;
  for (const auto *types : {&signature.inputs, &signature.outputs})
    for (const TensorType &type : *types)
      bytes += double(shapes.emplace_back(memberOf(type)).bytes);
  // A solver keeps a few copies of its matrices, which may be complex where these are real.
  constexpr double copies = 10;
  signature.workspaceBytes = copies * bytes;

  // Small members go several to a task. Huge ones take turns, and each shares out its own work.
  constexpr double taskBytes = 1 << 14, hugeBytes = 1 << 22;
  int64_t batch = signature.inputs[0].shape[0];
  int64_t perTask = bytes > hugeBytes ? batch : int64_t(taskBytes / (bytes + 1)) + 1;
  return [=](void *const *buffers) {
    forEachTask((batch + perTask - 1) / perTask, [&](int64_t task) {
      Operands problem = shapes;
      for (int64_t member = task * perTask; member < std::min((task + 1) * perTask, batch);
           ++member) {
        for (size_t i = 0; i < problem.size(); ++i)
          problem[i].data = static_cast<std::byte *>(buffers[i]) + member * problem[i].bytes;
        solve(problem);
      }
    });
  };
}

} // namespace

Routine prepare(const fb::LinearAlgebraOp &op, const Signature &signature) {
  LinearAlgebraOpType kind = op.type();
  if (kind > MAX)
    fail("linear-algebra op ", int(kind), " is unknown to this Tenon");
  LinearAlgebraLetters letters;
  auto matches = [&](std::string_view operand, const TensorType &type) {
    return letters.match(operand, type.element, type.shape);
  };
  if (!std::ranges::equal(signatureOf(kind).inputs, signature.inputs, matches) ||
      !std::ranges::equal(signatureOf(kind).results, signature.outputs, matches))
    fail("the types do not fit ", fb::EnumNameLinearAlgebraOpType(kind));

  if (kind == Fft || kind == AxisFft || kind == RealFft)
    return prepareFft(signature, /*isInverse=*/false);
  if (kind == InverseFft || kind == InverseAxisFft || kind == InverseRealFft)
    return prepareFft(signature, /*isInverse=*/true);
  bool isReal = signature.inputs[0].element == ElementType::F64;
  return prepareBatch(isReal ? solverOf<double>(op) : solverOf<Complex>(op), signature);
}

} // namespace tenon::runtime
