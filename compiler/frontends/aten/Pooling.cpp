// Pooling over the last `rank` dimensions, with or without a batch before the channels.
#include "compiler/ttir/build/Pooling.h"

#include "compiler/frontends/aten/Rule.h"
#include "compiler/ttir/build/Taps.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

PoolArguments poolOf(const Call &op, int64_t rank) {
  Tensor x = widen(op.tensor("self"));
  x = x.rank() == rank + 1 ? x.unsqueeze(0) : x;
  Dims padding = op.ints("padding", rank, 0);
  SlidingWindow window{
      .kernel = op.ints("kernel_size", rank, 1),
      .stride = op.ints(op.ints("stride").empty() ? "kernel_size" : "stride", rank, 1),
      .dilation = op.has("dilation") ? op.ints("dilation", rank, 1) : Dims(rank, 1),
      .padding = join({padding, padding})};
  return {.input = channelsLast(x), .window = window, .ceilMode = op.flag("ceil_mode")};
}

template <int rank>
Results maxPooling(const Call &op) {
  auto [values, indices] = maxPoolWithIndices(poolOf(op, rank));
  return {channelsFirst(values), channelsFirst(indices)};
}

Tensor divisorsOf(const Call &op, const PoolArguments &pool) {
  if (op.has("divisor_override"))
    return op.as("divisor_override", pool.input.element());
  return poolCounts(pool, CountPadding(op.flag("count_include_pad"))).to(pool.input.element());
}

template <int rank>
Results averagePooling(const Call &op) {
  PoolArguments pool = poolOf(op, rank);
  return channelsFirst(sumPool(pool) / divisorsOf(op, pool));
}

template <int rank>
Results averagePoolingGradient(const Call &op) {
  PoolArguments pool = poolOf(op, rank);
  Tensor gradient = widen(op.tensor("grad_output"));
  gradient = channelsLast(gradient.rank() == rank + 1 ? gradient.unsqueeze(0) : gradient);
  Tensor divisors = align(divisorsOf(op, pool), gradient.shape());
  gradient = gradient / divisors;
  for (int64_t axis : llvm::seq(rank)) {
    const SlidingWindow &window = pool.window;
    Tensor starts = positions(op.b, gradient.size(1 + axis)) * double(window.stride[axis]);
    Tensor places = starts.unsqueeze(1) + positions(op.b, window.kernel[axis]);
    Taps taps{.places = places - double(window.before()[axis])};
    gradient = spread(gradient, 1 + axis, taps, pool.input.size(1 + axis));
  }
  return channelsFirst(gradient);
}

/// The largest element of each box, and its place in the input's last `rank` dimensions. `places`
/// has the coordinates along each of those, as [planes or 1, boxes, elements].
Results largestOfBoxes(const Call &op, ArrayRef<Tensor> places) {
  int64_t rank = places.size();
  Tensor x = widen(op.tensor("self"));
  Shape sizes = x.shape().take_back(rank);
  Tensor planes = x.reshape({x.shape().drop_back(rank).product(), sizes.product()});

  // [planes, boxes along each dimension..., elements along each dimension...]
  Tensor flat = scalarLike(places.front(), 0);
  for (auto [axis, own] : llvm::enumerate(places)) {
    Shape shape(1 + 2 * rank, 1);
    shape[0] = own.size(0);
    shape[1 + axis] = own.size(1);
    shape[1 + rank + axis] = own.size(2);
    flat = flat * sizeLike(flat, sizes[axis]) + own.reshape(shape);
  }
  flat = flat.broadcastTo(join({planes.size(0), flat.shape().drop_front()}));
  Tensor plane = op.b.iota(flat.shape(), 0, flat.element());
  Tensor values = planes.gather({plane, flat}, {0, 1}, {1, 1}).reshape(flat.shape());
  Dims elements = llvm::to_vector(llvm::seq(1 + rank, 1 + 2 * rank));
  Tensor largest = values.max(elements);
  Tensor place = placeOfLargest(values, largest, flat, elements);
  return {largest.reshape(op.shape(0)), place.reshape(op.shape(1))};
}

Size outputSize(const Call &op, int64_t dim) {
  return op.b.zeros(op.shape(), op.element()).size(dim);
}

template <int rank>
Results adaptiveMaxPooling(const Call &op) {
  Tensors places;
  for (int64_t dim : llvm::seq(-rank, 0))
    places.push_back(
        adaptiveTaps(op.b, op.tensor("self").size(dim), outputSize(op, dim)).places.unsqueeze(0));
  return largestOfBoxes(op, places);
}

/// Each plane has a random number for each dimension, which shifts where its windows start.
template <int rank>
Results fractionalMaxPooling(const Call &op) {
  Tensor x = op.tensor("self"), samples = op.tensor("random_samples").expectRank(3).flatten(0, 1);
  Size planes = x.shape().drop_back(rank).product();
  Dims kernel = op.ints("kernel_size", rank, 1);
  Tensors places;
  for (int64_t axis : llvm::seq(rank)) {
    // In two dimensions, the width's number comes first.
    int64_t column = rank == 2 ? 1 - axis : axis;
    Tensor sample = samples.slice(1, column, column + 1).slice(0, 0, planes);
    Size count = outputSize(op, axis - rank), lastStart = x.size(axis - rank) - kernel[axis];
    Tensor window = positions(op.b, count);
    Tensor step = sizeLike(sample, lastStart) / sizeLike(sample, count - 1);
    Tensor starts =
        ((window.to(sample.element()) + sample) * step).toIndex() - (sample * step).toIndex();
    starts = where(window < sizeLike(window, count - 1), starts, sizeLike(starts, lastStart));
    places.push_back(starts.unsqueeze(2) + positions(op.b, kernel[axis]));
  }
  return largestOfBoxes(op, places);
}

/// Each element of the gradient goes where its maximum came from.
template <int rank>
Results maxPoolingGradient(const Call &op) {
  Tensor gradient = widen(op.tensor("grad_output"));
  need(gradient.expectRank(op.shape().size()).rank() > rank, "channels");
  Tensor shares = gradient.flatten(-rank).flatten(0, -2);
  Tensor places = fit(op.tensor("indices"), gradient.shape()).reshape(shares.shape());
  Tensor plane = op.b.iota(shares.shape(), 0, places.element());
  Tensor zeros =
      op.b.zeros({shares.size(0), op.shape().take_back(rank).product()}, shares.element());
  Tensor updates = shares.reshape(join({shares.shape(), 1, 1}));
  return zeros.scatter({plane, places}, {0, 1}, updates, Kind::Add).reshape(op.shape());
}

} // namespace

Rules poolingRules() {
  return {
      {"max_pool2d_with_indices", maxPooling<2>},
      {"max_pool3d_with_indices", maxPooling<3>},
      {"adaptive_max_pool2d", adaptiveMaxPooling<2>},
      {"adaptive_max_pool3d", adaptiveMaxPooling<3>},
      {"fractional_max_pool2d", fractionalMaxPooling<2>},
      {"fractional_max_pool3d", fractionalMaxPooling<3>},
      {"max_pool2d_with_indices_backward adaptive_max_pool2d_backward "
       "fractional_max_pool2d_backward",
       maxPoolingGradient<2>},
      {"max_pool3d_with_indices_backward adaptive_max_pool3d_backward "
       "fractional_max_pool3d_backward",
       maxPoolingGradient<3>},
      {"avg_pool2d", averagePooling<2>},
      {"avg_pool3d", averagePooling<3>},
      {"avg_pool2d_backward", averagePoolingGradient<2>},
      {"avg_pool3d_backward", averagePoolingGradient<3>},
  };
}

} // namespace tenon::aten
