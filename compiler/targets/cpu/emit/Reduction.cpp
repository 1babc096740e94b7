// The emitters of elementwise chains and of reductions. Pooling and depthwise convolution are
// reductions over windows, with the channels in the lanes.
#include "compiler/codegen/Convert.h"
#include "compiler/codegen/Scalar.h"
#include "compiler/codegen/View.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// Independent accumulators, enough to hide the latency of the combiner.
constexpr int chains = 4;

class Reduction {
public:
  explicit Reduction(Job &job)
      : job(job), code(job.code), op(job.nest.anchor), simple(dyn_cast<ttir::ReductionOp>(op)),
        views(op), spaces{{job.size}, {views.folded.size()}}, element(elementOf(op->getResult(0))),
        accumulator(accumulatorType(element)) {
    job.elements.refine(spaces, [&](Elements &draft, ArrayRef<Index> at) {
      Expr value = sketchStep(draft, at, 1);
      if (simple) {
        draft.pin(op->getResult(0), value);
        draft.get(job.nest.root->getResult(0), job.first + at[kept], 1);
      }
    });
  }

  void emit() { simple &&estimate(folded) < estimate(kept) ? emitAlong() : emitAcross(); }

private:
  enum Space : uint8_t { kept, folded };

  Index locate(Elements &elements, const Index &result, const Index &step, int lanes) {
    return views.kept.apply(elements.indexer, result, lanes) +
           views.folded.apply(elements.indexer, step, lanes);
  }

  Expr sketchStep(Elements &draft, ArrayRef<Index> at, int lanes) {
    Expr value;
    for (Value input : op->getOperands().take_front(op->getNumResults()))
      value = draft.get(input, locate(draft, job.first + at[kept], at[folded], lanes), lanes);
    return value;
  }

  /// The cost for each input element, with the lanes along the last axis of `space`.
  double estimate(Space space) {
    constexpr double gatherCost = 8, acrossLanesCost = 8;
    int64_t extent = spaces[space].back();
    int lanes = std::min<int64_t>(job.lanes, extent);
    int gathers =
        job.elements.countGathers(spaces, space, lanes, [&](Elements &draft, ArrayRef<Index> at) {
          sketchStep(draft, at, lanes);
        });
    return (1 + gathers * gatherCost) * llvm::divideCeil(extent, lanes) / extent +
           (space == folded ? acrossLanesCost / views.folded.size() : 0);
  }

  Expr identity(int lanes) {
    // Starting from the narrow type's own identity keeps the result within that type.
    Expr value = code.constant(code.vectorOf(registerType(element), lanes),
                               ttir::identityBits(simple.getCombiner(), element));
    return convert(value, element, accumulator);
  }

  Expr combine(Expr lhs, Expr rhs) {
    return scalarBody(simple.getCombiner(), accumulator, {lhs, rhs});
  }

  Expr accumulate(Expr sum, const Index &at, int lanes) {
    Value input = op->getOperand(0);
    auto product = input.getDefiningOp<ElementwiseOp>();
    if (simple.getCombiner() != EltwiseOpType::Add || element != accumulator || !product ||
        product.getKind() != EltwiseOpType::Multiply || !job.nest.ops.contains(product))
      return combine(sum, convert(job.elements.get(input, at, lanes), element, accumulator));
    auto factors = llvm::map_to_vector(product->getOpOperands(), [&](OpOperand &factor) {
      return job.elements.get(factor.get(), viewOf(factor)->apply(job.elements.indexer, at, lanes),
                              lanes);
    });
    if (product->hasAttr(wordsAttr))
      return addNarrowProducts(sum, factors[0].regroup(code.getI16Type()),
                               factors[1].regroup(code.getI16Type()));
    return multiplyAdd(element, factors[0], factors[1], sum, views.folded.size());
  }

  /// Each lane folds one result, in order.
  void emitAcross() {
    // Unrolled windows share their loads and border tests between neighbouring results.
    constexpr int64_t unrollBudget = 128;
    int64_t cost = op->getNumRegions() ? op->getRegion(0).front().getOperations().size() : 1;
    for (Operation *member :
         job.nest.ops.getArrayRef().take_until([&](Operation *other) { return other == op; }))
      cost += costOf(member);
    size_t unrolled = 0;
    for (int64_t extent : llvm::reverse(spaces[folded]))
      unrolled += (cost *= extent) <= unrollBudget && extent < 8;
    bool isWindow = unrolled > 0 && spaces[kept].size() > 1;

    size_t count = op->getNumResults();
    auto tile = [&](ArrayRef<Piece> pieces) {
      Exprs values;
      for (const Piece &piece : pieces) {
        if (simple)
          values.push_back(identity(piece.lanes));
        for (Value init : op->getOperands().drop_front(count))
          values.push_back(job.elements.get(init, 0, piece.lanes));
      }
      values = job.fold(spaces[folded], unrolled, 0, values, [&](const Index &step, Exprs values) {
        for (auto [index, piece] : llvm::enumerate(pieces))
          advance(MutableArrayRef(values).slice(index * count, count),
                  locate(job.elements, piece.at, step, piece.lanes), piece.lanes);
        return values;
      });
      for (auto [index, value] : llvm::enumerate(values)) {
        const Piece &piece = pieces[index / count];
        if (simple)
          job.finish(piece, convert(value, accumulator, element));
        else
          job.results[index % count].store(job.elements.indexer, piece.at, piece.lanes, value);
      }
    };
    int64_t vectors = simple && !isWindow ? chains : 1;
    job.forEachPiece(spaces[kept], isWindow ? chains : 1, vectors * job.lanes, job.first, true,
                     tile);
  }

  void advance(MutableArrayRef<Expr> values, const Index &at, int lanes) {
    if (simple) {
      values[0] = accumulate(values[0], at, lanes);
      return;
    }
    Exprs arguments(values);
    for (Value input : op->getOperands().take_front(values.size()))
      arguments.push_back(job.elements.get(input, at, lanes));
    llvm::copy(job.elements.run(op->getRegion(0), arguments, lanes), values.begin());
  }

  /// The lanes share the folding of one result.
  void emitAlong() {
    int64_t extent = spaces[folded].back();
    int lanes = std::min<int64_t>(job.lanes, llvm::PowerOf2Ceil(extent));
    int64_t vectors = std::min<int64_t>(chains, llvm::divideCeil(extent, lanes)),
            width = vectors * lanes;
    job.forEachPiece(spaces[kept], 1, 1, job.first, true, [&](ArrayRef<Piece> result) {
      auto consume = [&](const Index &start, int64_t count, Exprs sums) {
        for (auto [piece, sum] : llvm::zip(job.piecesOf(start, count), sums)) {
          Index at = locate(job.elements, result[0].at, piece.at, piece.lanes);
          sum = piece.lanes == lanes ? accumulate(sum, at, lanes)
                                     : accumulateSome(sum, at, piece.lanes);
        }
        return sums;
      };
      auto row = [&](const Index &outer, Exprs sums) {
        if (extent >= width)
          sums = job.fold(extent / width, 0, 0, sums, [&](const Index &round, Exprs sums) {
            return consume(outer * extent + round * width, width, std::move(sums));
          });
        return consume(outer * extent + extent / width * width, extent % width, sums);
      };
      Exprs sums = job.fold(ArrayRef(spaces[folded]).drop_back(), 0, 0,
                            Exprs(vectors, identity(lanes)), row);
      Expr total = sums[0];
      for (Expr sum : llvm::drop_begin(sums))
        total = combine(total, sum);
      for (int64_t half = lanes / 2; half > 0; half /= 2)
        total = combine(pick(total, 0, half), pick(total, half, half));
      job.finish(result[0], convert(total, accumulator, element));
    });
  }

  /// Leaves all but the first `lanes` of `sum` as they are.
  Expr accumulateSome(Expr sum, const Index &at, int lanes) {
    int64_t all = cast<VectorType>(sum.type()).getNumElements(), some = llvm::PowerOf2Ceil(lanes);
    Expr part = accumulate(pick(sum, 0, some), at, lanes);
    part = code.shuffle(part, part, all, [&](int64_t lane) { return lane % some; });
    return code.shuffle(part, sum, all,
                        [&](int64_t lane) { return lane < lanes ? lane : all + lane; });
  }

  Expr pick(Expr vector, int64_t start, int64_t count) {
    return code.shuffle(vector, vector, count, [&](int64_t lane) { return start + lane; });
  }

  Job &job;
  Code &code;
  Operation *op;
  /// Null for a `ttir.reduce`, whose body may not commute.
  ttir::ReductionOp simple;
  ReductionViews views;
  SmallVector<Axes, 2> spaces;
  Type element, accumulator;
};

} // namespace

void emitMap(Job &job) {
  Axes axes = {job.size};
  job.elements.refine(axes, [&](Elements &draft, ArrayRef<Index> at) {
    draft.get(job.nest.root->getResult(0), job.first + at[0], 1);
  });
  // The CPU's own prefetcher stops at each page.
  auto streams = llvm::filter_to_vector(job.nest.inputs, [&](Value input) {
    return sizeOf(input) == job.size && bytesOf(input) > 4 * job.code.target.cacheBytes;
  });
  job.forEachPiece(axes, 1, job.lanes * job.interleaving(), job.first, true,
                   [&](ArrayRef<Piece> run) {
                     for (Value input : streams)
                       job.elements.prefetch(input, run[0].at, streamingLead);
                     job.finishRun(run[0].at - Index::lane(run[0].lanes),
                                   (run.size() - 1) * job.lanes + run.back().lanes);
                   });
}

void emitReduction(Job &job) { Reduction(job).emit(); }

} // namespace tenon::cpu
