#include "compiler/cpu/WinogradGuard.h"

#include "compiler/ttir/Term.h"
#include "compiler/ttir/Window2d.h"

using namespace mlir;
using llvm::divideCeil;

namespace tenon::cpu {
namespace {

using ttir::Kind;
using ttir::Term;

// Within these ranges, which hold for a filter's mean magnitude and for a tile's loudest level,
// the transforms and products neither overflow nor lose digits to underflow.
constexpr double leastFilter = 0x1p-70, mostFilter = 0x1p40;
constexpr double leastLevel = 0x1p-40, mostLevel = 0x1p60;
/// A channel that no filter reads can still overflow the input transform.
constexpr double leastChannelWeight = 0x1p-40;

/// Folds the windows of an NHWC image, without padding.
Term pool(ttir::Builder &b, Kind combiner, Value image, int64_t side, int64_t stride) {
  Value windows = b.windows(image, {1, side, side, 1}, {1, stride, stride, 1}, {1, 1, 1, 1});
  return {b, b.reduce(combiner, windows, {4, 5, 6, 7})};
}

/// The sum of the weighted magnitudes in each pixel's channels, taken apart in groups: channel `c`
/// is in group `c % groups`.
Value levelsOf(ttir::Builder &b, Value image, ArrayRef<float> channelWeights, int64_t groups) {
  ArrayRef<int64_t> shape = shapeOf(image);
  int64_t channels = shape[3], rounds = divideCeil(channels, groups);
  auto inGroups = [&](Value tensor) {
    ArrayRef<int64_t> pixels = shapeOf(tensor).drop_back();
    Value padded = b.pad(tensor, {0, 0, 0, 0}, {0, 0, 0, rounds * groups - channels});
    return Term(b, b.reshape(padded, {pixels[0], pixels[1], pixels[2], rounds, groups}));
  };
  auto type = RankedTensorType::get({1, 1, 1, channels}, elementOf(image));
  Value weights = b.constant(DenseElementsAttr::get(type, channelWeights));
  return b.reduce(Kind::Add, inGroups(image).apply(Kind::Abs) * inGroups(weights), {3});
}

} // namespace

std::optional<SmallVector<float>> weighChannels(ttir::Conv2dOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getWeight());
  int64_t filters = shape[0], channels = shape[1], taps = shape[2] * shape[3];
  FloatElements weights(op.getWeight().getDefiningOp<ttir::ConstantOp>().getValue());
  auto magnitude = [&](int64_t filter, int64_t channel, int64_t tap) {
    return std::abs(weights[(filter * channels + channel) * taps + tap]);
  };

  // The scale of a whole filter or of a whole channel does not matter, so both are divided out.
  SmallVector<double> filterMeans(filters), channelMeans(channels);
  for (auto [filter, mean] : llvm::enumerate(filterMeans)) {
    SmallVector<double> sums(channels);
    for (int64_t channel : llvm::seq(channels))
      for (int64_t tap : llvm::seq(taps))
        sums[channel] += magnitude(filter, channel, tap);
    mean = llvm::sum_of(sums) / double(channels * taps);
    if (mean == 0)
      continue;
    if (!(mean >= leastFilter && mean <= mostFilter))
      return std::nullopt;
    for (int64_t channel : llvm::seq(channels))
      channelMeans[channel] += sums[channel] / (mean * double(filters * taps));
  }

  // Each tap of each filter must then read most channels in earnest, and none far above the rest.
  // The layers of a trained ResNet-50 reach 38 times their mean, and have up to 28% of faint ones.
  constexpr double faint = 1.0 / 32, outstanding = 64, mostFaintShare = 1.0 / 3;
  for (auto [filter, mean] : llvm::enumerate(filterMeans))
    for (int64_t tap : llvm::seq(taps)) {
      double faintChannels = 0;
      for (int64_t channel : llvm::seq(channels)) {
        double own = magnitude(filter, channel, tap), usual = mean * channelMeans[channel];
        if (own > outstanding * usual)
          return std::nullopt;
        faintChannels += own < faint * usual;
      }
      if (faintChannels > mostFaintShare * double(channels))
        return std::nullopt;
    }
  return llvm::map_to_vector(channelMeans,
                             [](double mean) { return float(std::max(mean, leastChannelWeight)); });
}

Value findUnevenTiles(ttir::Builder &b, ttir::Conv2dOp op, int64_t tile,
                      ArrayRef<float> channelWeights) {
  ttir::Window2d window(op);
  ArrayRef<int64_t> result = shapeOf(op);
  int64_t kernel = window.kernel[0], groups = std::min<int64_t>(8, std::ssize(channelWeights));
  auto overhang = [&](int64_t size) { return int64_t(llvm::alignTo(size, tile)) - size; };
  Shape zeros(4, 0), beyond{0, overhang(result[1]), overhang(result[2]), 0};
  Value levels = levelsOf(b, op.getInput(), channelWeights, groups);
  auto padded = [&](ArrayRef<int64_t> more) {
    return b.pad(levels, {0, window.padding[0], window.padding[1], 0},
                 {0, window.padding[2] + more[1], window.padding[3] + more[2], 0});
  };

  // The errors of a tile grow with its loudest level, in any group.
  Term loudestOfGroups = pool(b, Kind::Maximum, padded(beyond), tile + kernel - 1, tile);
  int64_t tiles = sizeOf(loudestOfGroups) / groups;
  Term loudest(b, b.reduce(Kind::Maximum, loudestOfGroups.reshape({tiles, groups}), {1}));
  // The bound on them is least for the result whose window is the quietest.
  Term ofWindows = pool(b, Kind::Add, padded(zeros), kernel, 1);
  Value ofTiles = b.pad(ofWindows, zeros, beyond, ofWindows.like(HUGE_VAL));
  Term quietest = pool(b, Kind::Minimum, ofTiles, tile, tile).reshape({tiles, groups});

  // On trained and on random layers, a result's error is at most 1.2e-5 of its own terms times the
  // contrast, `loudest / quietest`. Half of the groups must vouch for a tile, so that a few loud
  // channels cannot hide a spike in the others. No group vouches for a NaN.
  constexpr double mostContrast = 4;
  Term vouches = quietest * mostContrast >= loudest.reshape({tiles, 1});
  Term votes(b, b.reduce(Kind::Add, vouches.to(b.builder.getI32Type()), {1}));
  Term isExtreme = (loudest >= mostLevel) | ((loudest < leastLevel) & loudest.apply(Kind::Ne, 0));
  return (votes * 2 < double(groups)) | isExtreme;
}

} // namespace tenon::cpu
