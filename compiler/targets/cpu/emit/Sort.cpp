// The emitter of `ttir.sort_by`: a bottom-up merge sort of each line's positions. It is stable, and
// stays inside its buffers whatever the comparator answers.
#include "compiler/codegen/View.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"

using namespace mlir;

namespace tenon::cpu {

void emitSort(Job &job) {
  Code &code = job.code;
  Elements &elements = job.elements;
  Indexer &indexer = elements.indexer;
  auto op = cast<ttir::SortOp>(job.nest.root);
  Value keys = op.getInputs().front();
  int64_t dim = op.getDim(), length = shapeOf(keys)[dim], stride = stridesOf(keys)[dim];
  int64_t passes = llvm::Log2_64_Ceil(length);
  ReductionViews views(keys, dim);

  // Each pass reads one half of this and writes the other.
  Buffer order = job.scratch.take(code.getI64Type(), 2 * length);
  auto read = [&](Expr slot) { return code.firstLane(order.load(indexer, {slot, 2 * length}, 1)); };
  auto write = [&](Expr slot, Expr position) {
    order.store(indexer, {slot, 2 * length}, 1, code.splat(position, 1));
  };
  Expr zero = code.integer(0), end = code.integer(length);

  job.forEachPiece({views.kept.size()}, 1, 1, 0, true, [&](ArrayRef<Piece> line) {
    Index start = views.kept.apply(indexer, line.front().at);
    auto at = [&](Expr position) { return start + Index(position, length) * stride; };
    auto goesFirst = [&](Expr lhs, Expr rhs) {
      Exprs arguments;
      for (Value input : op.getInputs())
        arguments.append({elements.get(input, at(lhs), 1), elements.get(input, at(rhs), 1)});
      return code.firstLane(elements.run(op.getBody(), arguments, 1).front());
    };

    code.loop(zero, end, [&](Expr position) { write(position, position); });
    code.loop(zero, code.integer(passes), [&](Expr pass) {
      Expr run = code.integer(1) << pass, from = (pass & 1) * length, to = end - from;
      code.loop(zero, (code.integer(length - 1) >> (pass + 1)) + 1, [&](Expr pair) {
        Expr low = pair * run * 2, middle = (low + run).atMost(end),
             high = (middle + run).atMost(end);
        code.loop(low, high, {low, middle}, [&](Expr slot, const Exprs &next) -> Exprs {
          Expr left = read(from + next[0].atMost(length - 1)),
               right = read(from + next[1].atMost(length - 1));
          Expr takesRight = next[0].ge(middle) | (next[1].lt(high) & goesFirst(right, left));
          write(to + slot, takesRight.select(right, left));
          return {next[0] + (~takesRight).resize(64), next[1] + takesRight.resize(64)};
        });
      });
    });
    code.loop(zero, end, [&](Expr position) {
      Index source = at(read(position + passes % 2 * length));
      for (auto [input, result] : llvm::zip(op.getInputs(), job.results))
        result.store(indexer, at(position), 1, elements.get(input, source, 1));
    });
  });
}

} // namespace tenon::cpu
