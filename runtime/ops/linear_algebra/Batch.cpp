#include "runtime/ops/Ops.h"
#include "runtime/ops/linear_algebra/Problem.h"

#include <numeric>

namespace tenon::runtime {

using namespace algebra;

template <class T>
static Solver solverOf(LinearAlgebraOpType kind) {
  Solver solver = directSolver<T>(kind);
  return solver ? solver : spectralSolver<T>(kind);
}

Routine prepare(const fb::LinearAlgebraOp &op, const Signature &signature) {
  LinearAlgebraOpType kind = op.type();
  if (kind > LinearAlgebraOpType::MAX)
    fail("linear-algebra op ", int(kind), " is unknown to this Tenon");
  LinearAlgebraLetters letters;
  std::vector<Operand> shapes;
  std::vector<size_t> bytes;
  auto matches = [&](std::string_view operand, const TensorType &type) {
    shapes.push_back({nullptr, type.rank() > 1 ? type.shape[1] : 1, //
                      type.rank() > 2 ? type.shape[2] : 1});
    bytes.push_back(shapes.back().rows * shapes.back().columns * info(type.element).bytes());
    return letters.match(operand, type.element, type.shape);
  };
  if (!std::ranges::equal(signatureOf(kind).inputs, signature.inputs, matches) ||
      !std::ranges::equal(signatureOf(kind).results, signature.outputs, matches))
    fail("the types do not fit ", fb::EnumNameLinearAlgebraOpType(kind));

  // A solver keeps a few copies of its matrices, which may be complex where these are real.
  constexpr double copies = 10;
  signature.workspaceBytes = copies * std::accumulate(bytes.begin(), bytes.end(), 0.0);

  Solver solve = kind == LinearAlgebraOpType::Fft || kind == LinearAlgebraOpType::InverseFft
                     ? makeFft(shapes[0].rows, kind == LinearAlgebraOpType::InverseFft)
                 : signature.inputs[0].element == ElementType::F64 ? solverOf<double>(kind)
                                                                   : solverOf<Complex>(kind);
  return [=, batch = letters.sizes['b'], inputs = signature.inputs.size()](void *const *buffers) {
    std::vector<Operand> problem = shapes;
    for (int64_t member = 0; member < batch; ++member) {
      for (size_t i = 0; i < problem.size(); ++i) {
        problem[i].data = static_cast<std::byte *>(buffers[i]) + member * bytes[i];
        if (i >= inputs)
          std::memset(problem[i].data, 0, bytes[i]);
      }
      solve(problem);
    }
  };
}

} // namespace tenon::runtime
