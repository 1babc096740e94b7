// The emitter of `ttir.sort_by`: a bottom-up merge sort of the positions in each line, which is the
// elements along the sorted dimension. It is stable, and stays inside its buffers whatever the
// comparator answers. A line is never shared among tasks.
//
// Where the results keep only the first elements of a line, only candidates are sorted: those that
// go before the last one kept so far. Vectors pass over the others.
#include "compiler/codegen/View.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

class Sort {
public:
  explicit Sort(LoopEmitter &loops)
      : loops(loops), code(loops.code), elements(loops.elements), indexer(loops.indexer),
        op(cast<ttir::SortOp>(loops.nest.root)), length(shapeOf(op.getOperand(0))[op.getDim()]),
        kept(shapeOf(op.getResult(0))[op.getDim()]),
        stride(stridesOf(op.getResult(0))[op.getDim()]),
        capacity(kept == length ? length : 2 * kept + loops.lanes),
        order(loops.scratch.take(code.getI64Type(), 2 * capacity)) {}

  void emit() {
    View lines = ReductionViews(op.getOperand(0), op.getDim()).kept;
    View resultLines = ReductionViews(op.getResult(0), op.getDim()).kept;
    loops.forEachTileOfVectors({lines.size()}, {}, [&](ArrayRef<VectorSpan> line) {
      lineStart = lines.apply(indexer, line.front().at);
      Expr sortedHalf = kept == length ? sortLine() : chooseFromLine();
      writeResults(resultLines.apply(indexer, line.front().at), sortedHalf);
    });
  }

private:
  // These three give where in `order` the sorted positions begin.

  Expr sortLine() {
    Expr end = code.size(length);
    code.loop(code.integer(0), end, [&](Expr position) { writeOrder(position, position); });
    return sortFirst(end);
  }

  Expr sortFirst(Expr count) {
    Expr passes = code.integer(64) - (count - 1).apply<math::CountLeadingZerosOp>();
    code.loop(code.integer(0), passes, [&](Expr pass) { mergeAllRuns(pass, count); });
    return (passes & 1) * capacity;
  }

  /// It carries the number of candidates, and the position of the last one kept, or else -1.
  Expr chooseFromLine() {
    Size vectors = ceilDiv(length, loops.lanes);
    SmallVector<Type> types(2, code.getI64Type());
    auto addVector = [&](Expr number, const Exprs &state) {
      Expr bound = state[1];
      Expr count = addCandidates(Index(number, vectors) * loops.lanes, state[0], bound);
      Expr mustSort = count.ge(2 * kept) | number.eq(vectors - 1);
      auto sort = [&] { return Exprs{code.size(kept), keepFirst(count)}; };
      return code.choose(mustSort, types, sort, [&] { return Exprs{count, bound}; });
    };
    code.loop(code.integer(0), code.size(vectors), {code.integer(0), code.integer(-1)}, addVector);
    return code.integer(0);
  }

  /// Gives their new number.
  Expr addCandidates(const Index &start, Expr count, Expr bound) {
    int lanes = loops.lanes;
    Index positions = start + Index::lane(lanes);
    Expr beats = goesFirst(lineStart + positions * stride, inLine(bound.atLeast(0)), lanes);
    Expr isInLine = indexer.vector(positions, lanes, length).lt(length);
    Expr isCandidate = isInLine & (beats | code.splat(bound.lt(0), lanes));
    auto append = [&] {
      Expr next = count;
      for (int lane = 0; lane < lanes; ++lane) {
        writeOrder(next, indexer.scalar(start + lane));
        next = next + code.firstLane(code.sliceLanes(isCandidate, lane, 1)).resize(64);
      }
      return Exprs{next};
    };
    return code.choose(code.anyLane(isCandidate), count.type(), append,
                       [&] { return Exprs{count}; })[0];
  }

  /// Sorts the candidates, and gives the position of the last that is kept.
  Expr keepFirst(Expr count) {
    Expr sortedHalf = sortFirst(count);
    code.loop(code.integer(0), code.size(kept),
              [&](Expr slot) { writeOrder(slot, readOrder(slot + sortedHalf)); });
    return readOrder(code.size(kept - 1));
  }

  void writeResults(const Index &resultStart, Expr sortedHalf) {
    code.loop(code.integer(0), code.size(kept), [&](Expr slot) {
      Index source = inLine(readOrder(slot + sortedHalf));
      for (auto [input, result] : llvm::zip(op.getInputs(), loops.results)) {
        Expr value = elements.get(input, source, /*lanes=*/1);
        result.store(indexer, resultStart + Index(slot, kept) * stride, /*lanes=*/1, value);
      }
    });
  }

  /// Pass `p` merges each pair of sorted runs of 2^p positions.
  void mergeAllRuns(Expr pass, Expr count) {
    Expr runLength = code.integer(1) << pass;
    Expr from = (pass & 1) * capacity;
    Expr to = code.size(capacity) - from;
    Expr pairs = ((count - 1) >> (pass + 1)) + 1;
    code.loop(code.integer(0), pairs, [&](Expr pair) {
      Expr low = pair * runLength * 2;
      Expr middle = (low + runLength).atMost(count);
      Expr high = (middle + runLength).atMost(count);
      merge(from, to, low, middle, high);
    });
  }

  /// Merges [low, middle) and [middle, high), from one half of `order` to the other.
  void merge(Expr from, Expr to, Expr low, Expr middle, Expr high) {
    code.loop(low, high, {low, middle}, [&](Expr slot, const Exprs &cursors) -> Exprs {
      Expr leftCursor = cursors[0], rightCursor = cursors[1];
      // A run that is used up still reads a valid position, so that there is no branch.
      Expr left = readOrder(from + leftCursor.atMost(high - 1));
      Expr right = readOrder(from + rightCursor.atMost(high - 1));
      Expr isLeftUsedUp = leftCursor.ge(middle);
      Expr hasRight = rightCursor.lt(high);
      Expr isRightFirst = code.firstLane(goesFirst(inLine(right), inLine(left), /*lanes=*/1));
      Expr takesRight = isLeftUsedUp | (hasRight & isRightFirst);
      writeOrder(to + slot, takesRight.select(right, left));

      Expr nextLeft = leftCursor + (~takesRight).resize(64);
      Expr nextRight = rightCursor + takesRight.resize(64);
      return {nextLeft, nextRight};
    });
  }

  /// Asks the comparator about the elements at two positions.
  Expr goesFirst(const Index &lhs, const Index &rhs, Lanes lanes) {
    Exprs arguments;
    for (Value input : op.getInputs()) {
      arguments.push_back(elements.get(input, lhs, lanes));
      arguments.push_back(elements.get(input, rhs, lanes));
    }
    return elements.applyRegion(op.getBody(), arguments, lanes).front();
  }

  Index inLine(Expr position) const { return lineStart + Index(position, length) * stride; }

  Expr readOrder(Expr slot) {
    return code.firstLane(order.load(indexer, Index(slot, 2 * capacity), /*lanes=*/1));
  }
  void writeOrder(Expr slot, Expr position) {
    order.store(indexer, Index(slot, 2 * capacity), /*lanes=*/1, code.splat(position, 1));
  }

  LoopEmitter &loops;
  Code &code;
  ElementEmitter &elements;
  Indexer &indexer;
  ttir::SortOp op;
  /// Of a line of the inputs, and of one of the results.
  Size length, kept;
  Size stride, capacity;
  /// Two lists of `capacity` positions. Each pass reads one and writes the other.
  Buffer order;
  Index lineStart;
};

} // namespace

void emitSort(LoopEmitter &loops) { Sort(loops).emit(); }

} // namespace tenon::cpu
