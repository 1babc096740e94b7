#include "compiler/ttir/build/Convolution.h"

#include "compiler/ttir/ir/Shapes.h"

namespace tenon::ttir {
namespace {

/// With at most two spatial dimensions, a fixed kernel, and padding only at the edges.
Tensor convolvePlanes(const ConvolutionArguments &arguments) {
  const auto &[input, kernel, strides, dilations, low, high, gaps, groups] = arguments;
  auto plane = [](const Shape &values, int64_t filler) {
    return join({Shape(2 - values.size(), filler), values});
  };
  Shape image = input.shape(), weights = kernel.shape();
  SlidingWindow window{.kernel = plane(weights.drop_front(2), 1).staticValues(),
                       .stride = plane(strides, 1).staticValues(),
                       .dilation = plane(dilations, 1).staticValues(),
                       .padding = join({plane(low, 0), plane(high, 0)}).staticValues()};
  Tensor planes =
      input.reshape(join({image[0], plane(image.drop_front().drop_back(), 1), image.back()}));
  Tensor filters = kernel.reshape(join({weights.take_front(2), window.kernel}));
  Tensor sums = input.builder().conv2d(planes, filters, window, groups);
  return sums.reshape(join({image[0], sums.shape().take_back(strides.size() + 1)}));
}

/// Any other, once its input is padded.
Tensor convolveWindows(const ConvolutionArguments &arguments) {
  const auto &[input, kernel, strides, dilations, low, high, gaps, groups] = arguments;
  Builder &b = input.builder();
  Shape sizes = kernel.shape().drop_front(2);
  Tensor patches =
      b.windows(input, join({1, sizes, 1}), join({1, strides, 1}), join({1, dilations, 1}));
  Shape positions = patches.shape().take_front(1 + sizes.size());
  Size outputs = kernel.size(0), depth = kernel.size(1) * sizes.product();
  Tensor product =
      b.dot(patches.reshape({positions.product(), groups, depth}),
            kernel.reshape({groups, outputs / groups, depth}), {1}, {2}, {0}, {2}, input.element());
  return product.permute({1, 0, 2}).reshape(join({positions, outputs}));
}

/// Whether `convolveByPhases` applies: every phase must have as many taps, since a weight of 0 that
/// stood in for a missing one would turn an infinite pixel into NaN.
bool hasEqualPhases(const ConvolutionArguments &arguments) {
  const auto &[input, kernel, strides, dilations, low, high, gaps, groups] = arguments;
  auto suits = [&](int64_t axis) {
    return strides[axis] == 1 && dilations[axis] == 1 && kernel.size(2 + axis) != 0 &&
           divides(gaps[axis] + 1, kernel.size(2 + axis)) && input.size(1 + axis) != 0;
  };
  return llvm::count(gaps, 0) != std::ssize(gaps) && kernel.shape().isStatic() &&
         llvm::all_of(llvm::seq(std::ssize(gaps)), suits);
}

/// Multiplies none of the zeros in the gaps. With `s - 1` of them, the results of one *phase*,
/// which lie `s` apart, meet the input at the same taps. So each phase is a convolution of the
/// input itself with every `s`th tap, and all phases are the output channels of one.
Tensor convolveByPhases(const ConvolutionArguments &arguments) {
  const auto &[input, kernel, strides, dilations, low, high, gaps, groups] = arguments;
  int64_t rank = std::ssize(gaps);
  ConvolutionArguments dense = arguments;
  dense.gaps.assign(rank, 0);
  // This becomes [groups, phases..., outputs of a group, inputs of a group, taps...].
  Tensor taps = kernel.unflatten(0, {groups, kernel.size(0) / groups});
  Shape phases;
  for (int64_t axis : llvm::seq(rank)) {
    phases.push_back(gaps[axis] + 1);
    Size count = kernel.size(2 + axis) / phases.back();
    int64_t dim = taps.rank() - rank + axis;
    taps = input.builder().reverse(taps.unflatten(dim, {count, phases.back()}), dim + 1);
    taps = taps.moveDim(dim + 1, 1 + axis);
    dense.low[axis] = dense.high[axis] = count - 1;
  }
  dense.kernel = taps.flatten(0, rank + 1);

  // From [N, positions..., groups, phases..., outputs], each phase moves behind its position.
  Tensor sums = convolve(dense).unflatten(-1, join({groups, phases, kernel.size(0) / groups}));
  Dims order{0};
  Shape shape{input.size(0)}, before{0}, after{0};
  for (int64_t axis : llvm::seq(rank)) {
    order.append({1 + axis, rank + 2 + axis});
    shape.push_back(sums.size(1 + axis) * phases[axis]);
    // The sums are those of the widest padding that leaves every window a pixel.
    Size spread = input.size(1 + axis) + max(input.size(1 + axis) - 1, 0) * gaps[axis];
    Size count = windowCount(low[axis] + spread + high[axis], kernel.size(2 + axis), 1, 1);
    before.push_back(low[axis] - (kernel.size(2 + axis) - 1));
    after.push_back(count - before.back() - shape.back());
  }
  order.append({rank + 1, 2 * rank + 2});
  Tensor whole = sums.permute(order).reshape(join({shape, kernel.size(0)}));
  return input.builder().pad(whole, join({before, 0}), join({after, 0}));
}

/// Whether `convolveEachPhase` applies, and its convolutions are few enough to compile.
bool hasFewPhases(const ConvolutionArguments &arguments) {
  const auto &[input, kernel, strides, dilations, low, high, gaps, groups] = arguments;
  constexpr int64_t mostPhases = 9;
  int64_t phases = 1;
  for (int64_t axis : llvm::seq(std::ssize(gaps))) {
    phases = std::min(phases * std::min(gaps[axis] + 1, mostPhases + 1), mostPhases + 1);
    bool isFixed = low[axis].isStatic() && high[axis].isStatic() && input.size(1 + axis).isStatic();
    if (gaps[axis] > 0 && (strides[axis] != 1 || dilations[axis] != 1 || !isFixed))
      return false;
  }
  return phases > 1 && phases <= mostPhases && kernel.shape().isStatic() && sizeOf(kernel) != 0 &&
         sizeOf(input) != 0;
}

/// For phases that have different numbers of taps: one convolution for each, an axis at a time.
Tensor convolveEachPhase(const ConvolutionArguments &arguments, int64_t axis = 0) {
  const auto &[input, kernel, strides, dilations, low, high, gaps, groups] = arguments;
  if (axis == std::ssize(gaps))
    return convolve(arguments);
  if (gaps[axis] == 0)
    return convolveEachPhase(arguments, axis + 1);
  int64_t phases = gaps[axis] + 1, size = input.staticSize(1 + axis);
  int64_t taps = kernel.staticSize(2 + axis), before = low[axis].staticValue();
  int64_t count = before + (size - 1) * phases + 1 + high[axis].staticValue() - taps + 1;
  int64_t perPhase = llvm::divideCeilSigned(std::max<int64_t>(count, 0), phases);

  Tensors results(phases);
  Shape shape;
  for (int64_t firstTap : llvm::seq(std::min(phases, taps))) {
    int64_t phase = llvm::mod(before - firstTap, phases);
    ConvolutionArguments dense = arguments;
    dense.kernel = kernel.slice(2 + axis, firstTap, taps, phases);
    dense.gaps[axis] = 0;
    dense.low[axis] = (before - phase - firstTap) / phases;
    dense.high[axis] = perPhase + dense.kernel.size(2 + axis) - 1 - size - dense.low[axis];
    results[phase] = convolveEachPhase(dense, axis + 1).unsqueeze(2 + axis);
    shape = results[phase].shape();
  }
  Builder &b = input.builder();
  Builder::Values all;
  for (Tensor result : results)
    all.push_back(result ? result : b.zeros(shape, input.element()));
  return b.concat(all, 2 + axis).flatten(1 + axis, 2 + axis).slice(1 + axis, 0, count);
}

/// Null if it cannot leave the gaps out.
Tensor convolveWithoutGaps(const ConvolutionArguments &arguments) {
  if (hasEqualPhases(arguments))
    return convolveByPhases(arguments);
  return hasFewPhases(arguments) ? convolveEachPhase(arguments) : Tensor();
}

} // namespace

Tensor convolveSpread(const ConvolutionArguments &arguments) {
  const auto &[input, kernel, strides, dilations, low, high, gaps, groups] = arguments;
  if (!info(input.element()).isFloat() || !(hasEqualPhases(arguments) || hasFewPhases(arguments)))
    return convolve(arguments);
  // Zero times a weight is nothing, unless that is not finite.
  Builder &b = input.builder();
  Tensor areFinite = isFinite(kernel).flatten().min(0).reshape({});
  auto branch = [&](unsigned isFinite) {
    return Builder::Values{isFinite ? convolveWithoutGaps(arguments) : convolve(arguments)};
  };
  return {b, b.caseOf(areFinite.to(b.builder.getI32Type()), 2, branch).front()};
}

Tensor convolve(const ConvolutionArguments &arguments) {
  ConvolutionArguments padded = arguments;
  auto &[input, kernel, strides, dilations, low, high, gaps, groups] = padded;
  need(demandEqual(input.size(-1), kernel.size(1) * groups) &&
           demandEqual(kernel.size(0) % groups, 0),
       "a kernel for ", input.size(-1), " channels in ", groups, " groups, not ", kernel.shape());
  for (int64_t axis : llvm::seq(std::ssize(strides))) {
    Size size = input.size(1 + axis);
    need(low[axis] + size + max(size - 1, 0) * gaps[axis] + high[axis] >= 0, "less to be cut off");
  }

  bool isPlanar = strides.size() <= 2 && kernel.shape().isStatic() && sizeOf(kernel) != 0;
  auto isFixedCount = [](Size count) { return count.isStatic() && surely(count >= 0); };
  bool padsEdges =
      llvm::all_of(join({low, high}), isFixedCount) && llvm::count(gaps, 0) == std::ssize(gaps);
  if (!isPlanar || !padsEdges || sizeOf(input) == 0) {
    input = input.builder().padInterior(input, join({0, low, 0}), join({0, high, 0}),
                                        join({0, gaps, 0}));
    low = high = Shape(strides.size(), 0);
  }
  return isPlanar ? convolvePlanes(padded) : convolveWindows(padded);
}

/// A transposed convolution is one of the input, spread out by the stride, with the kernel turned
/// round.
Tensor convolveTransposed(ConvolutionArguments convolution, Ints outputPadding) {
  auto &[input, kernel, strides, dilations, low, high, gaps, groups] = convolution;
  for (int64_t axis : llvm::seq(std::ssize(strides))) {
    Size reach = (kernel.size(2 + axis) - 1) * dilations[axis];
    low[axis] = reach - low[axis];
    high[axis] = reach - high[axis] + outputPadding[axis];
    gaps[axis] = std::exchange(strides[axis], 1) - 1;
  }
  // The weight has its input channels first. Within each group they change places with the outputs.
  Tensor swapped =
      kernel.unflatten(0, {groups, kernel.size(0) / groups}).transpose(1, 2).flatten(0, 1);
  kernel = input.builder().reverse(swapped, otherDims(swapped.rank(), {0, 1}));
  Tensor result = convolveWithoutGaps(convolution);
  return result ? result : convolve(convolution);
}

} // namespace tenon::ttir
