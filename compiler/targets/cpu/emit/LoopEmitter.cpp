#include "compiler/targets/cpu/emit/LoopEmitter.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;

namespace tenon::cpu {

Buffer Scratch::take(Type element, int64_t count) {
  Code &code = *pointer.code;
  int64_t offset = used;
  used += llvm::alignTo(count * info(element).bytes(), 64);
  return {advance(pointer, code.getI8Type(), code.integer(offset)), element};
}

void Job::spread(ArrayRef<int64_t> counts, function_ref<void(ArrayRef<Index>)> body) {
  int64_t total = llvm::product_of(counts);
  auto withDigits = [&](Expr number) {
    SmallVector<Index> digits(counts.size());
    Index rest(number, total);
    for (auto [count, digit] : llvm::reverse(llvm::zip(counts, digits)))
      std::tie(rest, digit) = elements.indexer.divide(rest, count);
    body(digits);
  };
  if (wantedTasks == 1 && total > 1)
    return code.loop(code.integer(0), code.integer(total), withDigits);
  tasks = total;
  withDigits(task);
}

void Job::forEachTile(int64_t extent, int64_t step, const Share &share,
                      function_ref<void(const Index &, int64_t)> body) {
  int64_t full = extent / step, tail = extent % step, tiles = full + (tail != 0);
  auto fullTile = [&](Expr number) { body(Index(number, full) * step, step); };
  auto tailTile = [&] { body(full * step, tail); };
  if (share.tiles >= tiles) {
    if (full > 1)
      code.loop(code.integer(0), code.integer(full), fullTile);
    else if (full == 1)
      body(0, step);
    if (tail)
      tailTile();
    return;
  }
  Expr begin = elements.indexer.scalar(share.part * share.tiles), end = begin + share.tiles;
  if (share.tiles == 1 && !tail)
    return fullTile(begin);
  code.loop(begin, end.atMost(full), fullTile);
  if (tail)
    code.when(end.gt(full), tailTile);
}

void Job::forEachPiece(const Axes &axes, int64_t rows, int64_t width, const Index &start,
                       bool inTasks, function_ref<void(ArrayRef<Piece>)> body) {
  size_t rank = axes.size();
  Axes steps(rank, 1), strides = computeStrides(axes);
  steps.back() = width;
  if (rank > 1)
    steps[rank - 2] = rows;

  // Outer axes give their tiles to tasks until there are enough.
  SmallVector<Share> shares(rank);
  Axes parts;
  for (int64_t wanted = inTasks ? wantedTasks : 1; wanted > 1 && parts.size() < rank;) {
    size_t axis = parts.size();
    int64_t tiles = llvm::divideCeil(axes[axis], steps[axis]);
    shares[axis].tiles = llvm::divideCeil(tiles, wanted);
    parts.push_back(llvm::divideCeil(tiles, shares[axis].tiles));
    wanted /= tiles;
  }

  auto descend = [&](auto &descend, size_t axis, const Index &at, int64_t height) -> void {
    forEachTile(axes[axis], steps[axis], shares[axis], [&](const Index &position, int64_t count) {
      Index corner = at + position * strides[axis];
      if (axis + 1 < rank)
        return descend(descend, axis + 1, corner, count);
      SmallVector<Piece> pieces;
      for (int64_t row = 0; row < height; ++row)
        pieces.append(piecesOf(corner + row * axes.back(), count));
      body(pieces);
    });
  };
  if (parts.empty())
    return descend(descend, 0, start, 1);
  spread(parts, [&](ArrayRef<Index> digits) {
    for (auto [share, digit] : llvm::zip(shares, digits))
      share.part = digit;
    descend(descend, 0, start, 1);
  });
}

Exprs Job::fold(ArrayRef<int64_t> axes, size_t unrolled, const Index &outer, Exprs values,
                function_ref<Exprs(const Index &, Exprs)> body) {
  if (axes.empty())
    return body(outer, std::move(values));
  int64_t extent = axes.front();
  auto round = [&](const Index &position, const Exprs &values) {
    return fold(axes.drop_front(), unrolled, outer * extent + position, values, body);
  };
  if (axes.size() > unrolled && extent > 1)
    return code.loop(
        code.integer(0), code.integer(extent), values,
        [&](Expr counter, const Exprs &values) { return round({counter, extent}, values); });
  for (int64_t position = 0; position < extent; ++position)
    values = round(position, values);
  return values;
}

SmallVector<Piece> Job::piecesOf(const Index &start, int64_t count) const {
  SmallVector<Piece> pieces;
  for (int64_t done = 0; done < count; done += lanes) {
    int active = std::min<int64_t>(lanes, count - done);
    pieces.push_back({start + done + Index::lane(active), active});
  }
  return pieces;
}

void Job::finish(const Piece &piece, Expr anchorValue) {
  if (nest.anchor)
    elements.pin(nest.anchor->getResult(0), anchorValue);
  Expr value = elements.get(nest.root->getResult(0), piece.at, piece.lanes);
  results.front().store(elements.indexer, piece.at, piece.lanes, value);
}

int Job::interleaving() const {
  auto isLong = [](Operation *op) { return costOf(op) >= 32; };
  return llvm::any_of(nest.ops, isLong) ? 4 : 1;
}

void Job::finishRun(const Index &start, int64_t count, Exprs anchorValues) {
  anchorValues.resize(llvm::divideCeil(count, lanes));
  for (int64_t done = 0; done < count;) {
    int vectors =
        std::clamp<int64_t>(llvm::bit_floor<uint64_t>((count - done) / lanes), 1, interleaving());
    int active = std::min<int64_t>(vectors * lanes, count - done);
    ArrayRef<Expr> values = ArrayRef(anchorValues).slice(done / lanes, vectors);
    finish({start + done + Index::lane(active), active},
           nest.anchor ? code.concatenate(values) : Expr());
    done += active;
  }
}

} // namespace tenon::cpu
