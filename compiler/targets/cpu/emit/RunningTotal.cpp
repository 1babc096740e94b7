// The emitter of `ttir.running_total`. A line is the elements along its dimension.
#include "compiler/codegen/Scalar.h"
#include "compiler/codegen/View.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"
#include "compiler/ttir/ir/RunningTotalOp.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

class RunningTotal {
public:
  explicit RunningTotal(LoopEmitter &loops)
      : loops(loops), code(loops.code), op(cast<ttir::RunningTotalOp>(loops.nest.root)),
        kind(*op.getKind()), element(elementOf(op)), length(shapeOf(op)[op.getDim()]),
        stride(stridesOf(op)[op.getDim()]), blocks(shapeOf(op).take_front(op.getDim()).product()) {
    // The errors of a long line's roundings would add up.
    bool rounds = kind == EltwiseOpType::Add || kind == EltwiseOpType::Multiply;
    accumulator = rounds && element.isF32() ? code.getF64Type() : accumulatorType(element);
  }

  void emit() {
    if (stride == 1) {
      loops.forEachTileOfVectors({blocks}, {}, [&](ArrayRef<VectorSpan> line) {
        emitAlongLine(line.front().at * length);
      });
      return;
    }
    // As many lines as fill a few cache lines.
    Tiling tiling{.width = int64_t{4} * loops.lanes};
    loops.forEachTileOfVectors({blocks, stride}, tiling,
                               [&](ArrayRef<VectorSpan> spans) { emitAcrossLines(spans); });
  }

private:
  Expr identity(Lanes lanes) {
    APInt bits = ttir::identityBits(kind, element);
    Expr value = code.constant(code.vectorOf(registerType(element), lanes), bits);
    value = convert(value, element, accumulator);
    // Only -0 leaves both zeros as they are.
    return kind == EltwiseOpType::Add && value.isFloat() ? -value : value;
  }

  Expr combine(Expr earlier, Expr later) { return scalarBody(kind, accumulator, {earlier, later}); }

  Expr load(const Index &at, Lanes lanes) {
    return convert(loops.elements.get(op.getInput(), at, lanes), element, accumulator);
  }

  void store(const Index &at, Lanes lanes, Expr totals) {
    loops.results.front().store(loops.indexer, at, lanes, convert(totals, accumulator, element));
  }

  /// Each lane has a line of its own.
  void emitAcrossLines(ArrayRef<VectorSpan> spans) {
    Exprs initial = llvm::map_to_vector(spans, [&](auto &span) { return identity(span.lanes); });
    loops.accumulate(length, initial, [&](const Index &step, Exprs totals) {
      for (auto [span, total] : llvm::zip(spans, totals)) {
        auto [block, line] = loops.indexer.divide(span.at, stride, span.lanes);
        Index at = (block * length + step) * stride + line;
        total = combine(total, load(at, span.lanes));
        store(at, span.lanes, total);
      }
      return totals;
    });
  }

  /// A vector totals its own lanes, by doubling the run that each covers. One lane then carries the
  /// total to the next vector.
  void emitAlongLine(const Index &lineStart) {
    auto addVector = [&](const Index &start, Size count, const Exprs &carried) {
      VectorSpan span = loops.spansOf(lineStart + start, count).front();
      Expr totals = load(span.at, span.lanes);
      int64_t lanes = totals.lanes();
      for (int64_t run = 1; run < lanes; run *= 2) {
        auto source = [&](int64_t lane) { return lane < run ? lanes : lane - run; };
        totals = combine(code.shuffle(totals, identity(lanes), lanes, source), totals);
      }
      totals = combine(code.splat(code.firstLane(carried.front()), lanes), totals);
      store(span.at, span.lanes, totals);
      return Exprs{code.sliceLanes(totals, lanes - 1, 1)};
    };
    Exprs carried = loops.accumulate(length / loops.lanes, {identity(1)},
                                     [&](const Index &number, const Exprs &sofar) {
                                       return addVector(number * loops.lanes, loops.lanes, sofar);
                                     });
    loops.accumulateTail(length, loops.lanes, loops.lanes, carried, addVector);
  }

  LoopEmitter &loops;
  Code &code;
  ttir::RunningTotalOp op;
  EltwiseOpType kind;
  Type element, accumulator;
  /// A block is `stride` lines that lie side by side.
  Size length, stride, blocks;
};

} // namespace

void emitRunningTotal(LoopEmitter &loops) { RunningTotal(loops).emit(); }

} // namespace tenon::cpu
