// Ops that read an image at coordinates which are themselves a tensor.
#include "compiler/frontends/onnx/rules/Windows.h"
#include "compiler/ttir/build/Taps.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

/// One of the pixels that a sample is made of, along one dimension or along all so far.
struct Tap {
  Tensors places;
  Tensor weight;
  /// Where this is false, the tap is 0 even if the pixel is NaN.
  Tensor isUsed;
};
using AxisTaps = SmallVector<Tap, 4>;

/// The weighted pixels whose sum is the sample, each as [samples..., C]. `image` is [N, spatial...,
/// C], and `batch` says which of the N each sample is from.
Tensors weightedPixels(Converter &b, Tensor image, Tensor batch, ArrayRef<AxisTaps> axes) {
  AxisTaps corners{{{batch}, scalarLike(image, 1), b.scalar(b.builder.getI1Type(), 1)}};
  for (const AxisTaps &axis : axes) {
    AxisTaps more;
    for (const Tap &corner : corners)
      for (const Tap &tap : axis) {
        more.push_back({corner.places, corner.weight * tap.weight.to(image.element()),
                        corner.isUsed & tap.isUsed});
        more.back().places.append(tap.places);
      }
    corners = more;
  }

  Dims dims = otherDims(image.rank() - 1, {});
  for (int64_t dim : dims)
    image = nonEmpty(b, image, dim);
  Tensors terms;
  for (auto &[places, weight, isUsed] : corners) {
    Shape samples = (batch.toBool() & isUsed & weight.toBool()).shape();
    for (Tensor &place : places)
      place = place.toIndex().broadcastTo(samples);
    Tensor pixels = image.gather(places, dims, join({Shape(dims.size(), 1), image.size(-1)}));
    pixels = pixels.reshape(join({samples, image.size(-1)}));
    terms.push_back(where(isUsed.unsqueeze(-1), pixels * weight.unsqueeze(-1), 0));
  }
  return terms;
}

Tensor combineAll(Kind combiner, ArrayRef<Tensor> terms) {
  Tensor total = terms.front();
  for (Tensor term : terms.drop_front())
    total = elementwise(combiner, total, term);
  return total;
}

/// The taps around each of `centers`, of which those outside `size` elements are not used.
AxisTaps tapsAround(Tensor centers, Size size, StringRef mode) {
  auto tap = [&](Tensor place, Tensor weight) {
    return Tap{{place}, weight, (place >= 0) & (place < sizeLike(place, size))};
  };
  if (mode == "nearest")
    return {tap(roundEven(centers), scalarLike(centers, 1))};
  Tensor below = floor(centers), fraction = centers - below;
  if (!mode.ends_with("cubic"))
    return {tap(below, 1 - fraction), tap(below + 1, fraction)};
  AxisTaps taps;
  for (double offset : {-1, 0, 1, 2})
    taps.push_back(tap(below + offset, cubicKernel(fraction - offset, /*slope=*/-0.75)));
  return taps;
}

/// Folds coordinates into the range from `low` to `low + span`.
Tensor reflect(Tensor places, double low, Tensor span) {
  Tensor folded = span - abs(span - fmod(abs(places - low), span * 2));
  return where(span > 0, folded + low, 0);
}

Results gridSample(const Node &node) {
  Converter &b = node.b;
  Tensor image = channelsLast(node.input(0).atLeastF32()), grid = floatsOf(node.input(1));
  int64_t rank = grid.expectRank(image.rank()).staticSize(-1);
  need(rank == image.rank() - 2 && rank <= 3 && demandEqual(grid.size(0), image.size(0)),
       "a grid for each image, of one to three dimensions");
  StringRef mode = node.choice("mode", {"linear", "bilinear", "nearest", "cubic", "bicubic"});
  StringRef padding = node.choice("padding_mode", {"zeros", "border", "reflection"});
  bool alignsCorners = node.flag("align_corners");

  std::vector<AxisTaps> axes;
  for (int64_t axis : llvm::seq(rank)) {
    // The grid has the last dimension's coordinate first, from -1 to 1.
    Tensor unit = grid.slice(-1, rank - 1 - axis, rank - axis).squeeze(-1) + 1;
    Size size = image.size(1 + axis);
    Tensor span = sizeLike(unit, alignsCorners ? size - 1 : size);
    double low = alignsCorners ? 0 : -0.5;
    Tensor centers = alignsCorners ? unit / 2 * span : (unit * span - 1) / 2;
    if (padding == "reflection" && mode == "nearest")
      centers = reflect(centers, low, span);
    for (Tap &tap : axes.emplace_back(tapsAround(centers, size, mode))) {
      // A gather clamps, which is what `border` asks for.
      if (padding != "zeros")
        tap.isUsed = tap.isUsed | ~tap.isUsed;
      if (padding == "reflection")
        tap.places = {reflect(tap.places.front(), low, span)};
    }
  }
  Tensor batch = grid.indicesAlong(0).squeeze(-1);
  Tensor samples = combineAll(Kind::Add, weightedPixels(b, image, batch, axes));
  return channelsFirst(samples).to(node.input(0).element());
}

Results affineGrid(const Node &node) {
  Converter &b = node.b;
  Tensor matrices = floatsOf(node.input(0)).expectRank(3);
  Shape shape = b.sizesIn(node.input(1));
  need(shape.size() > 2, "spatial dimensions");
  Shape image = shape.drop_front(2);
  Tensor ones = scalarLike(matrices, 1).broadcastTo(image);
  Tensors coordinates{ones};
  for (auto [dim, size] : llvm::enumerate(image)) {
    Tensor index = b.iota(image, dim, ones.element()), count = sizeLike(index, size);
    Tensor share =
        node.flag("align_corners") ? index / maximum(count - 1, 1) : (index + 0.5) / count;
    coordinates.insert(coordinates.begin(), share * 2 - 1);
  }
  Tensor points = stack(coordinates, -1).flatten(0, -2);
  Tensor grid = matmul(points, matrices.transpose(1, 2), points.element());
  return grid.unflatten(1, image).to(node.input(0).element());
}

/// The samples are [regions, rows, columns, samples down, samples across].
Results regionAlign(const Node &node) {
  Converter &b = node.b;
  Tensor image = channelsLast(floatsOf(node.input(0)).expectRank(4));
  Tensor boxes = floatsOf(node.input(1)).expectRank(2) * node.real("spatial_scale", 1);
  need(demandEqual(boxes.size(1), 4), "four numbers for each region");
  bool isShifted =
      node.opset() >= 16 && node.choice("coordinate_transformation_mode",
                                        {"half_pixel", "output_half_pixel"}) == "half_pixel";
  int64_t fixedCount = node.integer("sampling_ratio", 0);
  Shape perRegion{boxes.size(0), 1, 1, 1, 1};

  std::vector<AxisTaps> axes;
  Tensor sampleCount = scalarLike(boxes, 1), isSample = b.scalar(b.builder.getI1Type(), 1);
  for (int64_t axis : {0, 1}) {
    auto corner = [&](int64_t column) {
      return boxes.slice(1, column, column + 1).reshape(perRegion);
    };
    auto along = [&](int64_t dim, Size count) {
      Shape shape(perRegion.size(), 1);
      shape[dim] = count;
      return b.iota(shape, dim, boxes.element());
    };
    int64_t bins = node.positive(axis == 0 ? "output_height" : "output_width", 1);
    Tensor begin = corner(1 - axis), extent = corner(3 - axis) - begin;
    Tensor bin = (isShifted ? extent : maximum(extent, 1)) / double(bins);
    Tensor count = fixedCount > 0 ? scalarLike(bin, double(fixedCount)) : maximum(ceil(bin), 0);
    Size most = fixedCount > 0 ? fixedCount : b.countIn(maximum(count.flatten().max(0), 1));
    Tensor sample = along(3 + axis, most);
    Tensor centers =
        begin - (isShifted ? 0.5 : 0) + along(1 + axis, bins) * bin + (sample + 0.5) * bin / count;

    Size size = image.size(1 + axis);
    Tensor isNear = (centers >= -1) & (centers <= sizeLike(centers, size)) & (sample < count);
    centers = clip(centers, 0, sizeLike(centers, size - 1));
    for (Tap &tap : axes.emplace_back(tapsAround(centers, size, "linear")))
      tap.isUsed = isNear;
    sampleCount = sampleCount * count;
    isSample = isSample & (sample < count);
  }
  Tensor batch = checkedIndices(b, node.input(2), image.size(0)).reshape(perRegion);
  Tensors terms = weightedPixels(b, image, batch, axes);
  Tensor pooled;
  if (node.choice("mode", {"avg", "max"}) == "avg") {
    pooled = combineAll(Kind::Add, terms).sum({3, 4}) / maximum(sampleCount, 1).unsqueeze(-1);
  } else {
    pooled = where(isSample.unsqueeze(-1), combineAll(Kind::Maximum, terms), -INFINITY).max({3, 4});
    pooled = where(sampleCount.unsqueeze(-1) > 0, pooled, 0);
  }
  return channelsFirst(pooled.squeeze(4).squeeze(3)).to(node.input(0).element());
}

/// The samples are [N * offset groups, taps, positions...].
Results deformableConvolution(const Node &node) {
  Converter &b = node.b;
  Tensor x = floatsOf(node.input(0)), kernel = floatsOf(node.input(1));
  ConvolutionArguments convolution = convolutionOf(node, x, kernel);
  SlidingWindow window = windowOf(convolution);
  need(window.rank() <= 3, "at most three spatial dimensions");
  Shape positions = window.resultShape(convolution.input.shape(), 1).drop_front().drop_back();
  Size batch = x.size(0), taps = Shape(window.kernel).product(), channels = x.size(1);
  int64_t offsetGroups = node.positive("offset_group", 1), groups = convolution.groups;
  Shape samples = join({batch * offsetGroups, taps, positions});
  Tensor offsets =
      floatsOf(node.input(2)).reshape(join({samples[0], taps, window.rank(), positions}));

  std::vector<AxisTaps> axes;
  for (int64_t axis : llvm::seq(window.rank())) {
    Tensor tap =
        b.iota(window.kernel, axis, x.element()).reshape(join({taps, Shape(window.rank(), 1)}));
    Tensor start = b.iota(positions, axis, x.element()) * double(window.stride[axis]);
    Tensor centers = start + tap * double(window.dilation[axis]) - double(window.before()[axis]) +
                     offsets.slice(2, axis, axis + 1).squeeze(2);
    axes.push_back(tapsAround(centers, x.size(2 + axis), "linear"));
  }
  Tensor image =
      channelsLast(x.unflatten(1, {offsetGroups, channels / offsetGroups}).flatten(0, 1));
  Tensor values =
      combineAll(Kind::Add, weightedPixels(b, image, b.iota(samples, 0, b.i64()), axes));
  if (node.optionalInput(4))
    values = values * floatsOf(node.input(4)).reshape(samples).unsqueeze(-1);

  Size depth = channels / groups * taps;
  Tensor columns = channelsFirst(values).reshape({batch, groups, depth, positions.product()});
  Tensor sums =
      matmul(kernel.reshape({groups, kernel.size(0) / groups, depth}), columns, x.element());
  sums = sums.reshape(join({batch, kernel.size(0), positions}));
  if (node.optionalInput(3))
    sums = sums + floatsOf(node.input(3)).along(sums, 1);
  return sums.to(node.input(0).element());
}

} // namespace

Rules samplingRules() {
  return {
      {"GridSample", gridSample},
      {"AffineGrid", affineGrid},
      {"RoiAlign", regionAlign},
      {"DeformConv", deformableConvolution},
  };
}

} // namespace tenon::onnx
