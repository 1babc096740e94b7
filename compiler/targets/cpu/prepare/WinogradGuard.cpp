#include "compiler/targets/cpu/prepare/WinogradGuard.h"

#include "compiler/support/Constants.h"
#include "compiler/ttir/build/Builder.h"
#include "compiler/ttir/ir/SlidingWindow.h"

using namespace mlir;
using llvm::divideCeil;

namespace tenon::cpu {
namespace {

using ttir::Kind;
using ttir::Tensor;

// Within these ranges, which hold for a filter's mean magnitude and for a tile's loudest level,
// the transforms and products neither overflow nor lose digits to underflow.
constexpr double leastFilter = 0x1p-70, mostFilter = 0x1p40;
constexpr double leastLevel = 0x1p-40, mostLevel = 0x1p60;
/// A channel that no filter reads can still overflow the input transform.
constexpr double leastChannelWeight = 0x1p-40;

/// Channels are taken apart in up to this many groups, of which `witnesses` must be loud enough
/// all over a tile. So a few loud channels, which some filter may ignore, cannot hide a spike.
constexpr int64_t mostGroups = 8, witnesses = 4;

/// What a filter makes of the witnesses, if they happen to be the channels that it reads least.
double meanOfWeakest(MutableArrayRef<double> strengths) {
  std::ranges::nth_element(strengths, strengths.begin() + witnesses - 1);
  return llvm::sum_of(strengths.take_front(witnesses)) / witnesses;
}

/// Folds the windows of an NHWC image, without padding.
Tensor pool(ttir::Builder &b, Kind combiner, Value image, int64_t side, int64_t stride) {
  Value windows = b.windows(image, {1, side, side, 1}, {1, stride, stride, 1}, {1, 1, 1, 1});
  return b.reduce(combiner, windows, {4, 5, 6, 7});
}

/// The sum of the weighted magnitudes in each pixel's channels, taken apart in groups: channel `c`
/// is in group `c % groups`.
Value levelsOf(ttir::Builder &b, Value image, ArrayRef<float> channelWeights, int64_t groups) {
  Shape shape = shapeOf(image);
  int64_t channels = shape[3].staticValue(), rounds = divideCeil(channels, groups);
  auto inGroups = [&](Value tensor) {
    Shape pixels = shapeOf(tensor).drop_back();
    Value padded = b.pad(tensor, {0, 0, 0, 0}, {0, 0, 0, rounds * groups - channels});
    return b.reshape(padded, {pixels[0], pixels[1], pixels[2], rounds, groups});
  };
  auto type = RankedTensorType::get({1, 1, 1, channels}, elementOf(image));
  Value weights = b.constant(DenseElementsAttr::get(type, channelWeights));
  return b.reduce(Kind::Add, abs(inGroups(image)) * inGroups(weights), {3});
}

/// The magnitudes of a convolution's constant weights.
struct Magnitudes {
  explicit Magnitudes(Value weights)
      : values(weights.getDefiningOp<ttir::ConstantOp>().getValue()),
        filters(staticShapeOf(weights)[0]), channels(staticShapeOf(weights)[1]),
        taps(staticShapeOf(weights)[2] * staticShapeOf(weights)[3]) {}

  double at(int64_t filter, int64_t channel, int64_t tap) const {
    return std::abs(values[(filter * channels + channel) * taps + tap]);
  }

  FloatElements values;
  int64_t filters, channels, taps;
};

/// The scale of a whole filter or of a whole channel does not matter, so both are divided out. What
/// is left of a weight's magnitude is its strength.
struct Scales {
  SmallVector<double> ofFilters, ofChannels;
};

/// Mean magnitudes; empty if a filter's is out of range.
std::optional<Scales> scalesOf(const Magnitudes &weights) {
  Scales scales{SmallVector<double>(weights.filters), SmallVector<double>(weights.channels)};
  for (int64_t filter : llvm::seq(weights.filters)) {
    SmallVector<double> sums(weights.channels);
    for (int64_t channel : llvm::seq(weights.channels))
      for (int64_t tap : llvm::seq(weights.taps))
        sums[channel] += weights.at(filter, channel, tap);
    double mean = llvm::sum_of(sums) / double(weights.channels * weights.taps);
    if (mean == 0)
      continue;
    if (std::isnan(mean) || mean < leastFilter || mean > mostFilter)
      return std::nullopt;
    scales.ofFilters[filter] = mean;
    for (int64_t channel : llvm::seq(weights.channels))
      scales.ofChannels[channel] += sums[channel] / (mean * double(weights.filters * weights.taps));
  }
  return scales;
}

/// Each tap of each filter must read most channels in earnest, none far above the rest, and some of
/// any witnesses. In a trained ResNet-50 the strengths reach 38, and but for one layer at most 9%
/// of a tap's are faint.
bool isEven(MutableArrayRef<double> strengths) {
  constexpr double faint = 1.0 / 32, mostFaintShare = 1.0 / 3, outstanding = 64, ignored = 1e-5;
  double faintCount = llvm::count_if(strengths, [&](double strength) { return strength < faint; });
  return faintCount <= mostFaintShare * double(strengths.size()) &&
         *llvm::max_element(strengths) <= outstanding && meanOfWeakest(strengths) >= ignored;
}

/// The least that any filter makes of the witnesses over all its taps, and at most 1. Empty if a
/// tap is uneven, or too few channels are read.
std::optional<double> weakestWitnesses(const Magnitudes &weights, const Scales &scales) {
  auto isRead = [&](int64_t channel) { return scales.ofChannels[channel] > 0; };
  auto channels = llvm::filter_to_vector(llvm::seq(weights.channels), isRead);
  if (std::ssize(channels) < witnesses)
    return std::nullopt;

  double weakest = 1;
  for (auto [filter, filterScale] : llvm::enumerate(scales.ofFilters)) {
    if (filterScale == 0)
      continue;
    SmallVector<double> ofTap(channels.size()), overTaps(channels.size());
    for (int64_t tap : llvm::seq(weights.taps)) {
      for (auto [index, channel] : llvm::enumerate(channels)) {
        double scale = filterScale * scales.ofChannels[channel];
        ofTap[index] = weights.at(filter, channel, tap) / scale;
        overTaps[index] += ofTap[index] / double(weights.taps);
      }
      if (!isEven(ofTap))
        return std::nullopt;
    }
    weakest = std::min(weakest, meanOfWeakest(overTaps));
  }
  return weakest;
}

} // namespace

std::optional<Tolerance> toleranceOf(ttir::Conv2dOp op) {
  Magnitudes weights(op.getWeight());
  std::optional<Scales> scales = scalesOf(weights);
  if (!scales)
    return std::nullopt;
  std::optional<double> weakest = weakestWitnesses(weights, *scales);
  if (!weakest)
    return std::nullopt;

  // On trained and on random layers, a result's error is at most 1.2e-5 of its own terms times the
  // contrast. Weak witnesses add less to those terms, and so must be louder.
  constexpr double contrastLimit = 4, contrastPerStrength = 12;
  double mostContrast = std::min(contrastLimit, contrastPerStrength * *weakest);
  if (mostContrast < 1)
    return std::nullopt;
  auto channelWeights = llvm::map_to_vector(
      scales->ofChannels, [](double mean) { return float(std::max(mean, leastChannelWeight)); });
  return Tolerance{channelWeights, mostContrast};
}

Value findUnevenTiles(ttir::Builder &b, ttir::Conv2dOp op, int64_t tile,
                      const Tolerance &tolerance) {
  ttir::SlidingWindow window = ttir::windowOf(op);
  Shape result = shapeOf(op);
  int64_t kernel = window.kernel[0],
          groups = std::min(mostGroups, staticShapeOf(op.getWeight())[1]);
  auto overhang = [&](Size size) { return roundUp(size, tile) - size; };
  Shape zeros(4, 0), beyond{0, overhang(result[1]), overhang(result[2]), 0};
  Value levels = levelsOf(b, op.getInput(), tolerance.channelWeights, groups);
  auto padded = [&](const Shape &more) {
    return b.pad(levels, {0, window.padding[0], window.padding[1], 0},
                 {0, window.padding[2] + more[1], window.padding[3] + more[2], 0});
  };

  // The errors of a tile grow with its loudest level, in any group.
  Tensor loudestOfGroups = pool(b, Kind::Maximum, padded(beyond), tile + kernel - 1, tile);
  Size tiles = sizeOf(loudestOfGroups) / groups;
  Tensor loudest = b.reduce(Kind::Maximum, loudestOfGroups.reshape({tiles, groups}), {1});
  // The bound on them is least for the result whose window is the quietest.
  Tensor ofWindows = pool(b, Kind::Add, padded(zeros), kernel, 1);
  Value ofTiles = b.pad(ofWindows, zeros, beyond, scalarLike(ofWindows, HUGE_VAL));
  Tensor quietest = pool(b, Kind::Minimum, ofTiles, tile, tile).reshape({tiles, groups});

  // No group is a witness beside a NaN.
  Tensor isWitness = quietest * tolerance.mostContrast >= loudest.reshape({tiles, 1});
  Tensor count = b.reduce(Kind::Add, isWitness.to(b.builder.getI32Type()), {1});
  Tensor isExtreme = (loudest >= mostLevel) | ((loudest < leastLevel) & notEqual(loudest, 0));
  return (count < double(witnesses)) | isExtreme;
}

} // namespace tenon::cpu
