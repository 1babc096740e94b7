#include "compiler/ttir/build/Experts.h"

#include "compiler/ttir/build/Order.h"

#include <bit>

using namespace mlir;

namespace tenon::ttir {

/// Only the call knows the groups' sizes, so each is cut into tiles of one height. A group wastes
/// less than one tile, and a batched product takes each tile with the matrix of its group.
Tensor productOfRowGroups(Tensor rows, Tensor matrices, Tensor ends, Type element) {
  Builder &b = rows.builder();
  auto upTo = [&](Size count) { return b.iota(count, 0, b.builder.getI64Type()); };
  Size rowCount = rows.size(0), groups = matrices.size(0);
  need(groups > 0, "groups");
  constexpr int64_t tallest = 64;
  int64_t typicalRows = rowCount.typical() / std::max<int64_t>(groups.typical(), 1);
  int64_t height = std::bit_floor<uint64_t>(std::clamp<int64_t>(typicalRows / 2, 1, tallest));
  Size tileCount = (rowCount + groups * (height - 1)) / height;

  Tensor begins = b.pad(ends, 1, -1);
  Tensor tilesOfGroup = (ends - begins + double(height - 1)) / double(height);
  Tensor tileEnds = runningTotal(Kind::Add, tilesOfGroup, 0);
  // Adding this to a row's number gives its place among the rows of all tiles.
  Tensor shift = (tileEnds - tilesOfGroup) * double(height) - begins;
  auto groupOf = [](Tensor places, Tensor groupEnds) {
    return (places.unsqueeze(1) >= groupEnds).toIndex().sum(1).squeeze(1);
  };

  Tensor groupOfTile = groupOf(upTo(tileCount), tileEnds);
  Tensor slots = upTo(tileCount * height).reshape({tileCount, height});
  Tensor tiles = rows.take(0, slots - shift.take(0, groupOfTile).unsqueeze(1));
  Tensor products = matmul(tiles, matrices.take(0, groupOfTile), element).flatten(0, 1);

  Tensor numbers = upTo(rowCount), groupOfRow = groupOf(numbers, ends);
  Tensor results = products.take(0, numbers + shift.take(0, groupOfRow));
  return where((groupOfRow < sizeLike(groupOfRow, groups)).unsqueeze(1), results, 0);
}

} // namespace tenon::ttir
