#include "compiler/ttir/build/Indexing.h"

namespace tenon::ttir {

/// For each element of `index`, a place in every dimension: its value along `dim`, and its own
/// place along the others.
static Tensors placesOf(Tensor index, int64_t dim) {
  Tensors places;
  for (int64_t axis : llvm::seq(index.rank()))
    places.push_back(index.builder().iota(index.shape(), axis, index.toIndex().element()));
  places[index.axis(dim)] = index.toIndex();
  return places;
}

Tensor takeAlong(Tensor x, int64_t dim, Tensor index) {
  Tensors places = placesOf(index.expectRank(x.rank()), dim);
  return x.gather(places, otherDims(x.rank(), {}), Shape(x.rank(), 1)).reshape(index.shape());
}

Tensor putAlong(Tensor x, int64_t dim, Tensor index, Tensor updates, std::optional<Kind> combiner) {
  Tensors places = placesOf(index.expectRank(x.rank()), dim);
  Tensor slices =
      updates.broadcastTo(index.shape()).reshape(join({index.shape(), Shape(x.rank(), 1)}));
  return x.scatter(places, otherDims(x.rank(), {}), slices, combiner);
}

} // namespace tenon::ttir
