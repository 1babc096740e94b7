// The emitter of `ttir.sort_by`: a bottom-up merge sort of the positions in each line, which is the
// elements along the sorted dimension. It is stable, and stays inside its buffers whatever the
// comparator answers. It uses no vectors, and a line is never shared among tasks.
#include "compiler/codegen/View.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

class Sort {
public:
  explicit Sort(LoopEmitter &loops)
      : loops(loops), code(loops.code), elements(loops.elements), indexer(loops.indexer),
        op(cast<ttir::SortOp>(loops.nest.root)), length(shapeOf(op.getResult(0))[op.getDim()]),
        stride(stridesOf(op.getResult(0))[op.getDim()]),
        order(loops.scratch.take(code.getI64Type(), 2 * length)) {}

  void emit() {
    View lines = ReductionViews(op.getResult(0), op.getDim()).kept;
    loops.forEachTileOfVectors({lines.size()}, {}, [&](ArrayRef<VectorSpan> line) {
      lineStart = lines.apply(indexer, line.front().at);
      sortLine();
    });
  }

private:
  void sortLine() {
    Expr zero = code.integer(0);
    Expr end = code.size(length);
    code.loop(zero, end, [&](Expr position) { writeOrder(position, position); });

    Expr passes = code.integer(64) - code.size(length - 1).apply<math::CountLeadingZerosOp>();
    code.loop(zero, passes, [&](Expr pass) { mergeAllRuns(pass); });

    Expr sortedHalf = (passes & 1) * length;
    code.loop(zero, end, [&](Expr position) {
      Index source = inLine(readOrder(position + sortedHalf));
      for (auto [input, result] : llvm::zip(op.getInputs(), loops.results)) {
        Expr value = elements.get(input, source, /*lanes=*/1);
        result.store(indexer, inLine(position), /*lanes=*/1, value);
      }
    });
  }

  /// Pass `p` merges each pair of sorted runs of 2^p positions.
  void mergeAllRuns(Expr pass) {
    Expr end = code.size(length);
    Expr runLength = code.integer(1) << pass;
    Expr from = (pass & 1) * length;
    Expr to = end - from;
    Expr pairs = (code.size(length - 1) >> (pass + 1)) + 1;
    code.loop(code.integer(0), pairs, [&](Expr pair) {
      Expr low = pair * runLength * 2;
      Expr middle = (low + runLength).atMost(end);
      Expr high = (middle + runLength).atMost(end);
      merge(from, to, low, middle, high);
    });
  }

  /// Merges [low, middle) and [middle, high), from one half of `order` to the other.
  void merge(Expr from, Expr to, Expr low, Expr middle, Expr high) {
    code.loop(low, high, {low, middle}, [&](Expr slot, const Exprs &cursors) -> Exprs {
      Expr leftCursor = cursors[0], rightCursor = cursors[1];
      // A run that is used up still reads a valid position, so that there is no branch.
      Expr left = readOrder(from + leftCursor.atMost(length - 1));
      Expr right = readOrder(from + rightCursor.atMost(length - 1));
      Expr isLeftUsedUp = leftCursor.ge(middle);
      Expr hasRight = rightCursor.lt(high);
      Expr takesRight = isLeftUsedUp | (hasRight & goesFirst(right, left));
      writeOrder(to + slot, takesRight.select(right, left));

      Expr nextLeft = leftCursor + (~takesRight).resize(64);
      Expr nextRight = rightCursor + takesRight.resize(64);
      return {nextLeft, nextRight};
    });
  }

  /// Asks the comparator about the elements at two positions.
  Expr goesFirst(Expr lhs, Expr rhs) {
    Exprs arguments;
    for (Value input : op.getInputs()) {
      arguments.push_back(elements.get(input, inLine(lhs), /*lanes=*/1));
      arguments.push_back(elements.get(input, inLine(rhs), /*lanes=*/1));
    }
    return code.firstLane(elements.applyRegion(op.getBody(), arguments, /*lanes=*/1).front());
  }

  Index inLine(Expr position) const { return lineStart + Index(position, length) * stride; }

  Expr readOrder(Expr slot) {
    return code.firstLane(order.load(indexer, Index(slot, 2 * length), /*lanes=*/1));
  }
  void writeOrder(Expr slot, Expr position) {
    order.store(indexer, Index(slot, 2 * length), /*lanes=*/1, code.splat(position, 1));
  }

  LoopEmitter &loops;
  Code &code;
  ElementEmitter &elements;
  Indexer &indexer;
  ttir::SortOp op;
  /// Of a line.
  Size length, stride;
  /// Two lists of the line's positions. Each pass reads one and writes the other.
  Buffer order;
  Index lineStart;
};

} // namespace

void emitSort(LoopEmitter &loops) { Sort(loops).emit(); }

} // namespace tenon::cpu
