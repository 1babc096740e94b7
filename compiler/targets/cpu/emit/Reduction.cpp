// The emitter of reductions. Pooling and depthwise convolution are reductions over windows.
//
// There are two ways to use a vector. A vertical reduction gives each lane a result of its own, as
// suits the sums of a matrix's columns. A horizontal one has the lanes share one result and
// combines them at the end, as suits the sums of its rows. Dry runs show which needs fewer gathers.
//
// Only the results are shared among tasks, so a reduction to one number runs on one thread.
#include "compiler/codegen/Scalar.h"
#include "compiler/codegen/View.h"
#include "compiler/targets/cpu/Attributes.h"
#include "compiler/targets/cpu/emit/Instructions.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"
#include "compiler/targets/cpu/fuse/Cost.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// Independent accumulators, enough to hide the four cycles that an addition of floats may take.
constexpr int chains = 4;

class Reduction {
public:
  explicit Reduction(LoopEmitter &loops)
      : loops(loops), code(loops.code), elements(loops.elements), op(loops.nest.anchor),
        simple(dyn_cast<ttir::ReductionOp>(op)), element(elementOf(op->getResult(0))),
        accumulator(accumulatorType(element)), views(op),
        axes{Axes{loops.size}, Axes{views.reduced.size()}} {}

  void emit() {
    splitAxes(elements, axes, [&](ElementEmitter &draft, ArrayRef<Index> at) {
      Expr value = readInputs(draft, at, /*lanes=*/1);
      if (!simple)
        return;
      draft.setAnchorValue(op->getResult(0), value);
      draft.get(loops.nest.result(), loops.first + at[Kept], /*lanes=*/1);
    });
    if (simple && costWithLanesAlong(Reduced) < costWithLanesAlong(Kept))
      emitHorizontal();
    else
      emitVertical();
  }

private:
  /// The two flat indices: of the result, and of the step towards it.
  enum Loops : uint8_t { Kept, Reduced };

  OperandRange inputs() const { return op->getOperands().take_front(op->getNumResults()); }
  /// Only a `ttir.reduce` has any.
  OperandRange inits() const { return op->getOperands().drop_front(op->getNumResults()); }

  Index inputIndex(Indexer &indexer, const Index &result, const Index &step, Lanes lanes) const {
    return views.kept.apply(indexer, result, lanes) + views.reduced.apply(indexer, step, lanes);
  }

  /// For a dry run: the reads of one step. Gives the last of them.
  Expr readInputs(ElementEmitter &draft, ArrayRef<Index> at, Lanes lanes) const {
    Index source = inputIndex(draft.indexer, loops.first + at[Kept], at[Reduced], lanes);
    Expr value;
    for (Value input : inputs())
      value = draft.get(input, source, lanes);
    return value;
  }

  /// For each element of the input, where a step on a vector costs 1.
  double costWithLanesAlong(Loops which) {
    // A gather loads each lane by itself. Combining 16 lanes takes four shuffles and four steps.
    constexpr double gatherCostPerLane = 1, combineLanesCost = 8;
    int64_t extent = std::max<int64_t>(axes[which].back().typical(), 1);
    int lanes = std::min<int64_t>(loops.lanes, extent);
    int gathers =
        countGathers(elements, axes, which, lanes, [&](ElementEmitter &draft, ArrayRef<Index> at) {
          readInputs(draft, at, lanes);
        });
    double stepCost = 1 + gathers * lanes * gatherCostPerLane;
    double cost = stepCost * llvm::divideCeil(extent, lanes) / extent;
    return which == Reduced
               ? cost + combineLanesCost / std::max<int64_t>(views.reduced.size().typical(), 1)
               : cost;
  }

  //===--- One step ---===//

  Expr identity(Lanes lanes) {
    // Starting from the narrow type's own identity keeps the result within that type.
    APInt bits = ttir::identityBits(simple.getCombiner(), element);
    Expr value = code.constant(code.vectorOf(registerType(element), lanes), bits);
    return convert(value, element, accumulator);
  }

  Expr combine(Expr lhs, Expr rhs) {
    return scalarBody(simple.getCombiner(), accumulator, {lhs, rhs});
  }

  /// The multiply whose results a sum adds up, if the two may be one instruction; otherwise null.
  ElementwiseOp summedProduct() {
    if (simple.getCombiner() != EltwiseOpType::Add || element != accumulator)
      return nullptr;
    auto product = op->getOperand(0).getDefiningOp<ElementwiseOp>();
    bool isProduct = product && product.getKind() == EltwiseOpType::Multiply;
    return isProduct && loops.nest.ops.contains(product) ? product : nullptr;
  }

  /// Combines the input's elements at `at` into `total`.
  Expr addElements(Expr total, const Index &at, Lanes lanes) {
    ElementwiseOp product = summedProduct();
    if (!product) {
      Expr value = elements.get(op->getOperand(0), at, lanes);
      return combine(total, convert(value, element, accumulator));
    }
    Expr lhs = elements.getOperand(product->getOpOperand(0), at, lanes);
    Expr rhs = elements.getOperand(product->getOpOperand(1), at, lanes);
    if (!product->hasAttr(wordsAttr))
      return multiplyAdd(element, lhs, rhs, total, views.reduced.size());
    Type i16 = code.getI16Type();
    return addNarrowProducts(loops.target, total, lhs.regroup(i16), rhs.regroup(i16));
  }

  /// The same for any reduction, which has one total for each input.
  Exprs addElementsOfAll(ArrayRef<Expr> totals, const Index &at, Lanes lanes) {
    if (simple)
      return {addElements(totals.front(), at, lanes)};
    Exprs arguments(totals);
    for (Value input : inputs())
      arguments.push_back(elements.get(input, at, lanes));
    return elements.applyRegion(op->getRegion(0), arguments, lanes);
  }

  /// Leaves all but the first `lanes` of `total` as they are.
  Expr addToFirstLanes(Expr total, const Index &at, Lanes lanes) {
    if (!lanes.count.isStatic())
      return code.activeLanes(lanes).select(addElements(total, at, lanes), total);
    int64_t all = total.lanes();
    int64_t some = llvm::PowerOf2Ceil(lanes.most);
    Expr front = addElements(code.sliceLanes(total, 0, some), at, lanes);
    Expr widened = code.shuffle(front, front, all, [&](int64_t lane) { return lane % some; });
    return code.shuffle(widened, total, all,
                        [&](int64_t lane) { return lane < lanes.most ? lane : all + lane; });
  }

  //===--- Vertical: each lane folds one result, in order ---===//

  /// How many of the last reduced axes to write out. Unrolled windows share their loads and border
  /// tests between neighbouring results.
  size_t unrolledAxes() {
    // These admit a window of 7 x 7 with two instructions a step, or of 3 x 3 with 14.
    constexpr int64_t maxInstructions = 128, maxExtent = 7;
    int64_t instructions = simple ? 1 : op->getRegion(0).front().getOperations().size();
    for (Operation *member : loops.nest.ops) {
      if (member == op)
        break;
      instructions += instructionsOf(member);
    }
    size_t count = 0;
    for (Size axis : llvm::reverse(axes[Reduced])) {
      if (!axis.isStatic())
        break;
      int64_t extent = axis.staticValue();
      instructions *= extent;
      if (instructions <= maxInstructions && extent <= maxExtent)
        ++count;
    }
    return count;
  }

  void emitVertical() {
    size_t unrolled = unrolledAxes();
    // The chains of a window are neighbouring pixels. Those of any other lie side by side.
    bool isWindow = unrolled > 0 && axes[Kept].size() > 1;
    Tiling tiling{.width = loops.lanes, .start = loops.first};
    if (isWindow)
      tiling.rows = chains;
    else if (simple)
      tiling.width *= chains;
    loops.forEachTileOfVectors(axes[Kept], tiling,
                               [&](ArrayRef<VectorSpan> spans) { emitTile(spans, unrolled); });
  }

  void emitTile(ArrayRef<VectorSpan> spans, size_t unrolled) {
    // The totals are those of the first span, one for each result, then those of the second...
    size_t results = op->getNumResults();
    Exprs initial;
    for (const VectorSpan &span : spans) {
      if (simple)
        initial.push_back(identity(span.lanes));
      for (Value init : inits())
        initial.push_back(elements.get(init, 0, span.lanes));
    }

    auto addStep = [&](const Index &step, const Exprs &totals) {
      Exprs next;
      for (auto [number, span] : llvm::enumerate(spans)) {
        Index at = inputIndex(loops.indexer, span.at, step, span.lanes);
        ArrayRef<Expr> own = ArrayRef(totals).slice(number * results, results);
        next.append(addElementsOfAll(own, at, span.lanes));
      }
      return next;
    };
    Exprs totals = loops.accumulate(axes[Reduced], initial, addStep, unrolled);

    for (auto [number, total] : llvm::enumerate(totals)) {
      const VectorSpan &span = spans[number / results];
      if (simple)
        loops.storeRoot(span, convert(total, accumulator, element));
      else
        loops.results[number % results].store(loops.indexer, span.at, span.lanes, total);
    }
  }

  //===--- Horizontal: the lanes share the folding of one result ---===//

  void emitHorizontal() {
    // The results of short rows are collected in a vector, so that they share their epilogue.
    constexpr int64_t shortRow = 256;
    bool collects = loops.nest.root != op && views.reduced.size().typical() <= shortRow;
    Tiling tiling{.width = collects ? loops.lanes : 1, .start = loops.first};
    loops.forEachTileOfVectors(axes[Kept], tiling, [&](ArrayRef<VectorSpan> spans) {
      const VectorSpan &span = spans.front();
      auto collect = [&](const Index &lane, const Exprs &totals) {
        Expr total = code.firstLane(combineLanes(partialTotals(span.start() + lane)));
        Expr number = code.splat(loops.indexer.scalar(lane).resize(32), span.lanes);
        Expr isOwn = code.laneNumbers(code.getI32Type(), span.lanes).eq(number);
        return Exprs{isOwn.select(code.splat(total, span.lanes), totals.front())};
      };
      Expr totals = loops.accumulate(span.lanes.count, {identity(span.lanes)}, collect).front();
      loops.storeRoot(span, convert(totals, accumulator, element));
    });
  }

  /// Vectors whose lanes together have seen every element of `result`. A row is the last reduced
  /// axis, and the vectors take a strip of it at a time.
  Exprs partialTotals(const Index &result) {
    Size rowLength = axes[Reduced].back();
    int64_t longest = rowLength.isStatic() ? rowLength.staticValue() : chains * loops.lanes;
    int lanes = std::min<int64_t>(loops.lanes, llvm::PowerOf2Ceil(longest));
    int64_t vectors = std::min<int64_t>(chains, llvm::divideCeil(longest, lanes));
    int64_t stripLength = vectors * lanes;
    Size wholeStrips = rowLength / stripLength;

    auto addStrip = [&](const Index &start, Size count, Exprs totals) {
      for (auto [span, total] : llvm::zip(loops.spansOf(start, count), totals)) {
        Index at = inputIndex(loops.indexer, result, span.at, span.lanes);
        bool isWhole = span.lanes == lanes;
        total = isWhole ? addElements(total, at, lanes) : addToFirstLanes(total, at, span.lanes);
      }
      return totals;
    };
    auto addRow = [&](const Index &row, const Exprs &before) {
      Index rowStart = row * rowLength;
      Exprs totals = loops.accumulate(wholeStrips, before, [&](const Index &strip, Exprs sofar) {
        return addStrip(rowStart + strip * stripLength, stripLength, std::move(sofar));
      });
      return loops.accumulateTail(rowLength, stripLength, lanes, totals,
                                  [&](const Index &start, Size count, Exprs sofar) {
                                    return addStrip(rowStart + start, count, std::move(sofar));
                                  });
    };
    Axes rows = axes[Reduced].drop_back();
    return loops.accumulate(rows, Exprs(vectors, identity(lanes)), addRow);
  }

  /// A vector of one lane.
  Expr combineLanes(ArrayRef<Expr> vectors) {
    Expr total = vectors.front();
    for (Expr other : vectors.drop_front())
      total = combine(total, other);
    for (int64_t half = total.lanes() / 2; half > 0; half /= 2) {
      Expr low = code.sliceLanes(total, 0, half);
      Expr high = code.sliceLanes(total, half, half);
      total = combine(low, high);
    }
    return total;
  }

  LoopEmitter &loops;
  Code &code;
  ElementEmitter &elements;
  Operation *op;
  /// A sum, product, maximum or minimum. Null for a `ttir.reduce`, whose region may not commute.
  ttir::ReductionOp simple;
  Type element, accumulator;
  ReductionViews views;
  /// By `Loops`.
  std::array<Axes, 2> axes;
};

} // namespace

void emitReduction(LoopEmitter &loops) { Reduction(loops).emit(); }

} // namespace tenon::cpu
