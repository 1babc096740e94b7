// The emitter of `ttir.attend`. This is FlashAttention: no row's scores are ever whole. A task has
// some queries of one head, and passes once over the keys that any of them sees:
//
//   for each block of keys
//     copy the keys, transposed, and the values to scratch
//     for each tile of queries, over the keys of the block that it sees
//       multiply the queries by the keys
//       for each query: find the largest score so far, scale down what was summed under an earlier
//         one, and turn the scores into weights
//       add the weights times the values to the sums
//   divide each query's sums by the total of its weights
//
// With few queries, each is a task and copies nothing, since it reads each key once. So the threads
// share the heads, and never one head's keys.
#include "compiler/codegen/Scalar.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// The keys and values of a block take half of the smallest cache, for heads of 64.
constexpr int64_t blockKeys = 256;

struct AttentionTiling {
  /// The queries whose sums are in registers together, and the most of a task.
  int64_t tileRows, taskRows;
  /// The most vectors of sums for each row of a tile.
  int64_t vectors;
};

/// One query has enough sums to keep the multipliers busy.
constexpr AttentionTiling forFewQueries{.tileRows = 1, .taskRows = 1, .vectors = 8};
/// From this many queries on, a copy of the keys pays.
constexpr int64_t manyQueries = 10;

/// With 22 tiles, the copies take about 2% of a task, and 128 queries are one.
AttentionTiling forManyQueries(const Target &target) {
  return {.tileRows = 6, .taskRows = 132, .vectors = target.vectorRegisters > 16 ? 4 : 2};
}

/// Combines all lanes, and gives the result in each.
Expr acrossLanes(Expr vector, function_ref<Expr(Expr, Expr)> combine) {
  for (int64_t bit = 1; bit < vector.lanes(); bit *= 2) {
    auto partner = [&](int64_t lane) { return lane ^ bit; };
    vector = combine(vector, vector.code->shuffle(vector, vector, vector.lanes(), partner));
  }
  return vector;
}

/// Lane `i` is the sum of vector `i`. There are as many vectors as lanes.
Expr sumEach(Exprs vectors) {
  Code &code = *vectors.front().code;
  int64_t lanes = vectors.size();
  // Each round halves the vectors, as one of `Code::transpose` would exchange their lanes.
  for (int64_t bit = 1; bit < lanes; bit *= 2) {
    Exprs halved;
    for (size_t i = 0; i < vectors.size(); i += 2) {
      auto half = [&](int64_t laneBit) {
        return code.shuffle(vectors[i], vectors[i + 1], lanes, [&](int64_t lane) {
          return (lane & bit ? lanes : 0) + ((lane & ~bit) | laneBit);
        });
      };
      Expr first = half(0);
      halved.push_back(first + half(bit));
    }
    vectors = halved;
  }
  return vectors.front();
}

class Attention {
public:
  Attention(LoopEmitter &loops, const AttentionTiling &tiling)
      : loops(loops), code(loops.code), elements(loops.elements), indexer(loops.indexer),
        op(cast<ttir::AttendOp>(loops.nest.root)), tiling(tiling), f32(code.getF32Type()),
        lanes(loops.target.lanes(32)), m(shapeOf(op)[1]), keyCount(shapeOf(op.getKey())[1]),
        depth(shapeOf(op.getKey())[2].staticValue()), width(shapeOf(op)[2].staticValue()),
        paddedDepth(llvm::alignTo(depth, lanes)), paddedWidth(llvm::alignTo(width, lanes)),
        copiesBlocks(tiling.taskRows > 1), tileKeys(copiesBlocks ? tiling.vectors * lanes : lanes) {
  }

  void emit() {
    loops.lanes = lanes;
    queries = loops.scratch.take(f32, tiling.taskRows * paddedDepth);
    sums = loops.scratch.take(f32, tiling.taskRows * paddedWidth);
    largest = loops.scratch.take(f32, tiling.taskRows * lanes);
    totals = loops.scratch.take(f32, tiling.taskRows * lanes);
    scores = loops.scratch.take(f32, tiling.tileRows * blockKeys);
    if (copiesBlocks) {
      keyCopy = loops.scratch.take(f32, blockKeys * paddedDepth);
      valueCopy = loops.scratch.take(f32, blockKeys * paddedWidth);
    }
    Size tasks = ceilDiv(m, tiling.taskRows);
    Size taskRows = copiesBlocks ? roundUp(ceilDiv(m, tasks), tiling.tileRows) : 1;
    loops.distribute({shapeOf(op)[0], tasks}, [&](ArrayRef<Index> at) {
      head = at[0];
      firstRow = at[1] * taskRows;
      emitTask(taskRows);
    });
  }

private:
  /// The keys `[begin, end)`.
  struct Keys {
    Expr begin, end;
    Expr count() const { return end - begin; }
  };

  //===--- The loops, from the outside in ---===//

  void emitTask(Size taskRows) {
    Size rows = 1;
    if (copiesBlocks) {
      Expr rowsLeft = code.size(m) - indexer.scalar(firstRow);
      rows = code.toSize(rowsLeft.atMost(taskRows), {tiling.taskRows});
    }
    Size tiles = ceilDiv(rows, tiling.tileRows);
    // A query may find all keys in its range masked too. Those outside then have as much weight,
    // and a second pass reads them all.
    auto attempt = [&](Expr number, const Exprs &isNeeded) {
      readsAllKeys = number.gt(0);
      auto run = [&]() -> Exprs {
        passOverKeys(rows, tiles);
        return {isAnyRangeMasked(rows)};
      };
      return code.choose(isNeeded[0], code.getI1Type(), run, [&] { return isNeeded; });
    };
    code.loop(code.integer(0), code.integer(2), {code.boolean(true)}, attempt);
    loops.forEach(rows, [&](const Index &row) { finishRow(row); });
  }

  void passOverKeys(Size rows, Size tiles) {
    loops.forEach(tiles * tiling.tileRows, [&](const Index &row) { startRow(row); });

    Keys seen = keysSeenBy(0, rows);
    code.when(keyCount > 0, [&] {
      forEachPiece(seen.count(), blockKeys, [&](Expr offset) {
        block.begin = seen.begin + offset;
        block.end = (block.begin + blockKeys).atMost(seen.end);
        if (copiesBlocks)
          copyBlock();
        loops.forEach(tiles, [&](const Index &tile) { emitTile(tile * tiling.tileRows); });
      });
    });
  }

  void emitTile(const Index &row) {
    Keys keys = block;
    if (copiesBlocks) {
      Keys seen = keysSeenBy(row, tiling.tileRows);
      Expr skipped = (seen.begin - block.begin).atLeast(0) / tileKeys * tileKeys;
      keys = {block.begin + skipped, seen.end.atMost(block.end)};
    }
    code.when(keys.count().gt(0), [&] {
      forEachPiece(keys.count(), tileKeys, [&](Expr offset) {
        Exprs products = copiesBlocks ? multiplyByCopy(row, keys.begin + offset)
                                      : multiplyInPlace(keys.begin + offset, keys.end);
        for (auto [number, product] : llvm::enumerate(products)) {
          int64_t key = number * lanes;
          store(scores, Index(offset, blockKeys) + key / tileKeys * blockKeys + key % tileKeys,
                product);
        }
      });
      loops.forEach(tiling.tileRows, [&](const Index &rowInTile) {
        weigh(row + rowInTile, rowInTile * blockKeys, keys);
      });
      for (int64_t column = 0; column < paddedWidth; column += tiling.vectors * lanes)
        addValues(row, column, keys);
    });
  }

  /// Gives `body` the multiples of `step` below `count`.
  void forEachPiece(Expr count, int64_t step, function_ref<void(Expr)> body) {
    Expr pieces = (count + (step - 1)) / step;
    code.loop(code.integer(0), pieces, [&](Expr piece) { body(piece * step); });
  }

  //===--- Queries ---===//

  /// Of a task's row, among the queries of all heads. Past the head's last, that one is repeated.
  Index queryOf(const Index &row) { return head * m + indexer.clamp(firstRow + row, m); }

  Keys keysSeenBy(const Index &first, Size rows) {
    Exprs none = {code.size(keyCount), code.integer(0)};
    Exprs bounds = loops.accumulate(rows, none, [&](const Index &row, const Exprs &sofar) {
      Expr begin = code.firstLane(elements.getPosition(op.getBegin(), queryOf(first + row), 1));
      Expr end = code.firstLane(elements.getPosition(op.getEnd(), queryOf(first + row), 1));
      return Exprs{begin.atMost(sofar[0]), end.atLeast(sofar[1])};
    });
    return {readsAllKeys.select(0, bounds[0].atLeast(0)),
            readsAllKeys.select(keyCount, bounds[1].atMost(keyCount))};
  }

  /// Whether a query has left out keys, and has no score far above a masked one.
  Expr isAnyRangeMasked(Size rows) {
    auto addRow = [&](const Index &row, const Exprs &isAny) {
      Expr isMasked = code.firstLane(load(largest, row * lanes)).lt(ttir::maskedScore / 2);
      return Exprs{isAny[0] | (isMasked & keysSeenBy(row, 1).count().lt(keyCount))};
    };
    return loops.accumulate(rows, {code.boolean(false)}, addRow)[0];
  }

  void startRow(const Index &row) {
    for (int64_t column = 0; column < depth; column += lanes)
      store(queries, row * paddedDepth + column, readRow(op.getQuery(), queryOf(row), column));
    for (int64_t column = 0; column < width; column += lanes)
      store(sums, row * paddedWidth + column, zero());
    store(largest, row * lanes, zero().like(-INFINITY));
    store(totals, row * lanes, zero());
  }

  void finishRow(const Index &row) {
    Expr total = acrossLanes(load(totals, row * lanes), std::plus());
    // The largest weight is 1, so a total is less only if there is no weight at all.
    Size least = op.getMaskedRowsAreZero() ? 1 : select(keyCount > 0, 0, 1);
    Expr leastTotal = convert(code.splat(code.size(least), lanes), code.getI64Type(), f32);
    Expr share = total.like(1) / total.atLeast(leastTotal);
    for (const VectorSpan &span : loops.spansOf(0, width)) {
      Expr result = load(sums, row * paddedWidth + span.start()) * share;
      if (op.getNanRowsAreZero())
        result = total.gt(0).select(result, 0.0);
      result = code.sliceLanes(result, 0, llvm::PowerOf2Ceil(span.lanes.most));
      loops.results.front().store(indexer, queryOf(row) * width + span.at, span.lanes, result);
    }
  }

  //===--- Keys and values ---===//

  /// Of a key, among those of all heads.
  Index rowOfKey(Expr key) { return head * keyCount + Index(key, keyCount); }
  Index inBlock(Expr key) { return {key - block.begin, blockKeys}; }

  /// The keys go in panels of `tileKeys`, each of which has a row for each step along the depth.
  void copyBlock() {
    Expr wholePanels = (block.count() + (tileKeys - 1)) / tileKeys * tileKeys;
    forEachPiece(wholePanels, lanes, [&](Expr offset) {
      Expr panelStart = offset / tileKeys * tileKeys;
      Index start =
          Index(panelStart, blockKeys) * paddedDepth + Index(offset - panelStart, tileKeys);
      loops.forEachTile(depth, lanes, lanes, Chunk(), [&](const Index &column, Size count) {
        Exprs byKey;
        for (int lane = 0; lane < lanes; ++lane) {
          Expr key = (block.begin + offset + lane).atMost(block.end - 1);
          byKey.push_back(read(op.getKey(), rowOfKey(key) * depth + column, count));
        }
        for (auto [step, byStep] : llvm::enumerate(code.transpose(byKey)))
          store(keyCopy, start + (column + step) * tileKeys, byStep);
      });
    });
    code.loop(block.begin, block.end, [&](Expr key) {
      for (int64_t column = 0; column < width; column += lanes)
        store(valueCopy, inBlock(key) * paddedWidth + column,
              readRow(op.getValue(), rowOfKey(key), column));
    });
  }

  /// The products of a tile's queries and `tileKeys` keys, row by row.
  Exprs multiplyByCopy(const Index &row, Expr firstKey) {
    Index panel = inBlock(firstKey) * paddedDepth;
    auto addStep = [&](const Index &step, const Exprs &sofar) {
      Exprs keys;
      for (int64_t key = 0; key < tileKeys; key += lanes)
        keys.push_back(load(keyCopy, panel + step * tileKeys + key));
      return addOuterProduct(queries, row * paddedDepth + step, paddedDepth, keys, sofar);
    };
    constexpr int64_t unrolledSteps = 4;
    Exprs zeros(tiling.tileRows * tiling.vectors, zero());
    Axes steps = {llvm::divideCeil(depth, unrolledSteps), unrolledSteps};
    return loops.accumulate(steps, zeros, addStep, /*unrolled=*/1);
  }

  /// The products of the task's one query and a vector of keys, each with its lanes along the
  /// depth.
  Exprs multiplyInPlace(Expr firstKey, Expr end) {
    Exprs products;
    for (int lane = 0; lane < lanes; ++lane) {
      Index key = rowOfKey((firstKey + lane).atMost(end - 1));
      Expr sum = zero();
      for (int64_t column = 0; column < depth; column += lanes)
        sum = readRow(op.getKey(), key, column).fma(load(queries, column), sum);
      products.push_back(sum);
    }
    return {sumEach(products)};
  }

  /// Adds the weighted values to a tile's sums, for the columns from `firstColumn` that fit it.
  void addValues(const Index &row, int64_t firstColumn, const Keys &keys) {
    int64_t endColumn = std::min(firstColumn + tiling.vectors * lanes, paddedWidth);
    SmallVector<Index> places;
    for (int64_t rowInTile = 0; rowInTile < tiling.tileRows; ++rowInTile)
      for (int64_t column = firstColumn; column < endColumn; column += lanes)
        places.push_back((row + rowInTile) * paddedWidth + column);

    auto addKey = [&](Expr offset, const Exprs &sofar) {
      Index key(offset, blockKeys);
      Exprs values;
      for (int64_t column = firstColumn; column < endColumn; column += lanes)
        values.push_back(copiesBlocks
                             ? load(valueCopy, (inBlock(keys.begin) + key) * paddedWidth + column)
                             : readRow(op.getValue(), rowOfKey(keys.begin + offset), column));
      return addOuterProduct(scores, key, blockKeys, values, sofar);
    };
    Exprs before = llvm::map_to_vector(places, [&](const Index &at) { return load(sums, at); });
    Exprs after = code.loop(code.integer(0), keys.count(), before, addKey);
    for (auto [at, sum] : llvm::zip_equal(places, after))
      store(sums, at, sum);
  }

  /// Adds to each row of `tile` its own factor times `vectors`. The factors lie `stride` apart.
  Exprs addOuterProduct(const Buffer &factors, const Index &first, int64_t stride,
                        const Exprs &vectors, Exprs tile) {
    for (int64_t row = 0; row < tiling.tileRows; ++row) {
      Expr factor = factors.load(indexer, first + row * stride, lanes);
      for (auto [number, vector] : llvm::enumerate(vectors)) {
        Expr &sum = tile[row * vectors.size() + number];
        sum = factor.fma(vector, sum);
      }
    }
    return tile;
  }

  //===--- The softmax ---===//

  /// Turns the products of one query, which begin at `first` in `scores`, into weights.
  void weigh(const Index &row, const Index &first, const Keys &keys) {
    Expr before = load(largest, row * lanes);
    Expr now = applyBody(row, first, keys, before);
    store(largest, row * lanes, now);
    // While all scores are minus infinity, this makes their weights 0 rather than NaN.
    Expr shift = now.eq(-INFINITY).select(0.0, now);
    Expr decay = exp(before - shift);
    for (int64_t column = 0; column < width; column += lanes) {
      Index at = row * paddedWidth + column;
      store(sums, at, load(sums, at) * decay);
    }

    // Several vectors go as one, whose instructions then alternate and hide one another's latency.
    constexpr int64_t together = 4;
    Expr vectors = (keys.count() + (lanes - 1)) / lanes;
    Expr rounds = vectors / together;
    Expr total = load(totals, row * lanes) * decay;
    total = addWeights(first, code.integer(0), rounds, together, shift, total);
    total = addWeights(first, rounds * together, vectors, /*vectors=*/1, shift, total);
    store(totals, row * lanes, total);
  }

  /// Replaces scores by their weights in the rounds `[begin, end)`, and adds those to `total`.
  Expr addWeights(const Index &first, Expr begin, Expr end, int64_t vectors, Expr shift,
                  Expr total) {
    int64_t count = vectors * lanes;
    Expr shifts = code.concatenate(Exprs(vectors, shift));
    auto addRound = [&](Expr round, Exprs sum) {
      VectorSpan span = VectorSpan::from(first + Index(round, blockKeys / count) * count, count);
      Expr weights = exp(scores.load(indexer, span.at, span.lanes) - shifts);
      scores.store(indexer, span.at, span.lanes, weights);
      for (int64_t lane = 0; lane < count; lane += lanes)
        sum[0] = sum[0] + code.sliceLanes(weights, lane, lanes);
      return sum;
    };
    return code.loop(begin, end, {total}, addRound)[0];
  }

  /// Turns products into scores, and gives the largest of those and `largestSoFar`.
  Expr applyBody(const Index &row, const Index &first, const Keys &keys, Expr largestSoFar) {
    Size count = code.toSize(keys.count(), {blockKeys, keyCount});
    Index firstExtra = queryOf(row) * keyCount + Index(keys.begin, keyCount - count + 1);
    auto applyToVector = [&](const Index &key, Size active, const Exprs &sofar) {
      VectorSpan span = VectorSpan::from(firstExtra + key, {lanes, active});
      Exprs arguments = {load(scores, first + key)};
      for (Value extra : op.getExtras())
        arguments.push_back(elements.get(extra, span.at, span.lanes));
      Expr score = elements.applyRegion(op.getBody(), arguments, span.lanes).front();
      if (!span.lanes.areAll())
        score = code.activeLanes(span.lanes).select(score, -INFINITY);
      store(scores, first + key, score);
      return Exprs{score.atLeast(sofar[0])};
    };
    Exprs most =
        loops.accumulate(count / lanes, {largestSoFar}, [&](const Index &i, const Exprs &sofar) {
          return applyToVector(i * lanes, lanes, sofar);
        });
    most = loops.accumulateTail(count, lanes, lanes, most, applyToVector);
    return acrossLanes(most[0], [](Expr x, Expr y) { return x.atLeast(y); });
  }

  //===--- Vectors of f32 ---===//

  Expr exp(Expr x) const { return scalarBody(EltwiseOpType::Exp, f32, {x}); }
  Expr zero() { return code.zero(code.vectorOf(f32, lanes)); }
  Expr load(const Buffer &buffer, const Index &start) {
    return buffer.load(indexer, start + Index::lane(lanes), lanes);
  }
  void store(const Buffer &buffer, const Index &start, Expr value) {
    buffer.store(indexer, start + Index::lane(lanes), lanes, value);
  }

  /// `count` adjacent elements of an operand, and then zeros.
  Expr read(Value tensor, const Index &start, Size count) {
    VectorSpan span = VectorSpan::from(start, {lanes, count});
    Expr value = convert(elements.get(tensor, span.at, span.lanes), elementOf(tensor), f32);
    return span.lanes.areAll() ? value : code.activeLanes(span.lanes).select(value, 0.0);
  }

  Expr readRow(Value tensor, const Index &row, int64_t column) {
    Size length = shapeOf(tensor)[2];
    return read(tensor, row * length + column, min(length - column, lanes));
  }

  LoopEmitter &loops;
  Code &code;
  ElementEmitter &elements;
  Indexer &indexer;
  ttir::AttendOp op;
  AttentionTiling tiling;
  Type f32;
  int lanes;
  /// The queries and the keys of each head.
  Size m, keyCount;
  /// The elements of a key and of a value, and the same in whole vectors.
  int64_t depth, width, paddedDepth, paddedWidth;
  bool copiesBlocks;
  /// How many keys are multiplied together.
  int64_t tileKeys;

  // In scratch. For each of a task's rows, `largest` and `totals` have a vector.
  Buffer queries, sums, largest, totals, scores, keyCopy, valueCopy;

  // Where the code that is being written stands.
  Index head, firstRow;
  Expr readsAllKeys;
  Keys block;
};

} // namespace

void emitAttention(LoopEmitter &loops) {
  loops.chooseVariant(
      shapeOf(loops.nest.result())[1] >= manyQueries,
      [](LoopEmitter &many) { Attention(many, forManyQueries(many.target)).emit(); },
      [](LoopEmitter &few) { Attention(few, forFewQueries).emit(); });
}

} // namespace tenon::cpu
