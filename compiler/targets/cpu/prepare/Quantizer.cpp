#include "compiler/targets/cpu/prepare/Quantizer.h"

#include "base/Elements.h"
#include "base/Machine.h"
#include "compiler/codegen/View.h"
#include "compiler/program/write/Weights.h"
#include "compiler/targets/cpu/fuse/FusionKind.h"

#include <future>

using namespace mlir;

namespace tenon::cpu {
namespace {

using ttir::groupSize;

/// The elements of a constant, as floats.
class ConstantReader {
public:
  explicit ConstantReader(Value constant)
      : type(*toElementType(elementOf(constant))),
        bytes(toBuffer(constant.getDefiningOp<ttir::ConstantOp>().getValue())) {}

  void read(int64_t position, int64_t count, float *to) const {
    base::cast(type, bytes.data() + position * info(type).bytes(), count, ElementType::F32, to);
  }

private:
  ElementType type;
  base::Buffer bytes;
};

/// The weights of one panel, column by column, with zeros for the padding.
std::vector<float> readPanel(const Matrices &weights, const ConstantReader &reader, int64_t batch,
                             int64_t firstColumn, int64_t width) {
  int64_t paddedK = llvm::alignTo(weights.k, groupSize);
  int64_t columns = std::min(width, weights.n - firstColumn);
  std::vector<float> panel(width * paddedK);
  if (weights.isTransposed) {
    for (int64_t column = 0; column < columns; ++column)
      reader.read(weights.positionOf(batch, 0, firstColumn + column), weights.k,
                  &panel[column * paddedK]);
    return panel;
  }
  std::vector<float> row(columns);
  for (int64_t step = 0; step < weights.k; ++step) {
    reader.read(weights.positionOf(batch, step, firstColumn), columns, row.data());
    for (int64_t column = 0; column < columns; ++column)
      panel[column * paddedK + step] = row[column];
  }
  return panel;
}

using Group = MutableArrayRef<float>;

/// Where a group lies among the weights, and its scale among the scales.
struct Place {
  int64_t batch, firstStep, column, scale;
};

/// Builds the tensors of `GroupedWeights`.
class Packer {
public:
  /// A scale is for `span` weights.
  Packer(const Matrices &weights, int64_t bits, int64_t width, int64_t span)
      : weights(weights), bits(bits), width(width), span(span),
        paddedK(llvm::alignTo(weights.k, groupSize)), panels(llvm::divideCeil(weights.n, width)) {}

  int64_t scaleCount() const { return weights.batches * panels * paddedK / span * width; }

  /// Has `toCodes` turn each group of `constant` into its codes, on several threads.
  ElementsAttr packWords(Value constant, function_ref<void(Group, const Place &)> toCodes) const {
    ConstantReader reader(constant);
    int64_t panelWords = paddedK / ttir::codesPerWord(bits) * width;
    int64_t allPanels = weights.batches * panels;
    base::Buffer words = base::Buffer::allocate(allPanels * panelWords * sizeof(uint32_t));
    std::atomic<int64_t> next = 0;
    auto work = [&] {
      for (int64_t panel = next++; panel < allPanels; panel = next++)
        packPanel(reader, panel, toCodes,
                  reinterpret_cast<uint32_t *>(words.data()) + panel * panelWords);
    };
    // Where no thread can be started, the work is deferred to this one.
    std::vector<std::future<void>> threads(std::min<int64_t>(base::usableCpus(1), allPanels));
    for (std::future<void> &thread : threads)
      thread = std::async(std::launch::async | std::launch::deferred, work);
    for (std::future<void> &thread : threads)
      thread.get();
    return toConstant(IntegerType::get(constant.getContext(), 32), panelWords / width, words);
  }

  /// Scales or zeros, which `element` holds exactly.
  ElementsAttr packPerScale(ArrayRef<float> values, Type element) const {
    base::Buffer bytes = base::Buffer::allocate(values.size() * info(element).bytes());
    base::cast(ElementType::F32, values.data(), values.size(), *toElementType(element),
               bytes.data());
    return toConstant(element, paddedK / span, bytes);
  }

private:
  void packPanel(const ConstantReader &reader, int64_t panel,
                 function_ref<void(Group, const Place &)> toCodes, uint32_t *words) const {
    int64_t batch = panel / panels, firstColumn = panel % panels * width;
    std::vector<float> values = readPanel(weights, reader, batch, firstColumn, width);
    int64_t perWord = ttir::codesPerWord(bits);
    for (int64_t column = 0; column < width; ++column)
      for (int64_t first = 0; first < paddedK; first += groupSize) {
        Group codes(&values[column * paddedK + first], groupSize);
        int64_t scale = (panel * paddedK + first) / span * width + column;
        if (firstColumn + column < weights.n)
          toCodes(codes, {batch, first, firstColumn + column, scale});
        for (int64_t step = 0; step < groupSize; step += perWord)
          words[(first + step) / perWord * width + column] = wordOf(codes.slice(step, perWord));
      }
  }

  uint32_t wordOf(ArrayRef<float> codes) const {
    uint32_t word = 0;
    for (size_t place = 0; place < codes.size(); ++place) {
      uint32_t stored = static_cast<int32_t>(codes[place]) + ttir::halfRange(bits);
      word |= stored << (place % 4 * 8 + place / 4 * 4);
    }
    return word;
  }

  ElementsAttr toConstant(Type element, int64_t rows, const base::Buffer &bytes) const {
    auto type = RankedTensorType::get({weights.batches, panels, rows, width}, element);
    return toAttribute(type, "grouped", bytes);
  }

  const Matrices &weights;
  int64_t bits, width, span, paddedK, panels;
};

//===--- The search for a scale ---===//

/// Each lane tries another scale.
using Floats = float __attribute__((vector_size(16)));
constexpr int lanes = sizeof(Floats) / sizeof(float);

/// The nearest bf16. It has the range of f32, so no weights are too large or too small for it.
float roundScale(float scale) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(scale) + 0x8000) & 0xFFFF0000);
}

/// Of a float or of each lane. NaN gives the least code.
template <class T>
T nearestCode(T value, float half) {
  constexpr float dropsFraction = 0x1.8p23;
  value = value > -half ? value : -half;
  value = value < half - 1 ? value : half - 1;
  return value + dropsFraction - dropsFraction;
}

/// Turns finite weights into codes, and gives their scale.
float quantizeGroup(Group weights, int64_t bits) {
  float extreme = *std::ranges::max_element(weights, {}, [](float x) { return std::abs(x); });
  if (extreme == 0)
    return 0;
  // As shares of the extreme weight, their squares can neither overflow nor vanish.
  float squares = 0;
  for (float &weight : weights) {
    weight /= extreme;
    squares += weight * weight;
  }
  float typical = std::sqrt(squares / groupSize);

  // The codes reach one further below 0 than above, so the extreme weight gets a negative one.
  // Taking it past the end of the range clips it, and makes the steps finer for the others.
  constexpr int tries = 16;
  auto half = static_cast<float>(ttir::halfRange(bits));
  float firstCode = bits == 4 ? 7 : 121, codeStep = bits == 4 ? 0.125 : 0.5;
  float bestScale = 0, leastError = INFINITY;
  for (int first = 0; first < tries; first += lanes) {
    Floats scales{}, errors{};
    for (int lane = 0; lane < lanes; ++lane)
      scales[lane] = roundScale(-extreme / (firstCode + codeStep * (first + lane)));
    Floats steps = scales / extreme, inverses = 1 / steps;
    for (float weight : weights) {
      // A large weight matters more to a model, so its error counts for more.
      float importance = std::abs(weight) + typical;
      Floats error = nearestCode(weight * inverses, half) * steps - weight;
      errors += error * error * importance;
    }
    for (int lane = 0; lane < lanes; ++lane)
      if (errors[lane] < leastError) {
        leastError = errors[lane];
        bestScale = scales[lane];
      }
  }
  float inverse = extreme / bestScale;
  for (float &weight : weights)
    weight = nearestCode(weight * inverse, half);
  return bestScale;
}

//===--- A model's own scales and zeros ---===//

/// A constant that is broadcast to the weights, or else one value for all.
class SharedValues {
public:
  SharedValues(OpOperand *operand, float otherwise) : otherwise(otherwise) {
    if (!operand)
      return;
    view = *codegen::viewOf(*operand);
    Value tensor = skipReshapes(operand->get());
    isKnown = tensor.getDefiningOp<ttir::ConstantOp>();
    if (isKnown) {
      values.resize(staticSizeOf(tensor));
      ConstantReader(tensor).read(0, values.size(), values.data());
    }
  }

  float at(int64_t position) const {
    int64_t source = 0;
    for (codegen::View::Dim dim : llvm::reverse(view.dims)) {
      source += position % dim.size.staticValue() * dim.stride.staticValue();
      position /= dim.size.staticValue();
    }
    return values.empty() ? otherwise : values[source];
  }

  bool isKnown = true;
  std::vector<float> values;

private:
  codegen::View view;
  float otherwise;
};

} // namespace

bool holdsMask(Value table) {
  ConstantReader reader(table);
  std::vector<float> row(staticShapeOf(table).back());
  return llvm::any_of(llvm::seq(staticShapeOf(table).front()), [&](int64_t number) {
    reader.read(number * row.size(), row.size(), row.data());
    return llvm::any_of(row, [](float value) { return value <= ttir::maskedScore; });
  });
}

std::optional<GroupedWeights> quantize(const Matrices &weights, int64_t bits, int64_t panelWidth) {
  Packer packer(weights, bits, panelWidth, groupSize);
  std::vector<float> scales(packer.scaleCount());
  std::atomic<bool> isFinite = true;
  ElementsAttr words = packer.packWords(weights.source, [&](Group group, const Place &place) {
    if (!llvm::all_of(group, [](float weight) { return std::isfinite(weight); })) {
      isFinite = false;
      llvm::fill(group, 0);
    }
    scales[place.scale] = quantizeGroup(group, bits);
  });
  if (!isFinite)
    return std::nullopt;
  Type bf16 = BFloat16Type::get(weights.source.getContext());
  return GroupedWeights{bits, words, packer.packPerScale(scales, bf16)};
}

std::optional<GroupedWeights> repack(const Matrices &weights, const Dequantization &dequantization,
                                     int64_t panelWidth) {
  SharedValues ownScales(dequantization.scales, 1), ownZeros(dequantization.zeros, 0);
  int64_t span = dequantization.spanIn(weights);
  if (!ownScales.isKnown || !ownZeros.isKnown || span == 0 ||
      !dequantization.codes.getDefiningOp<ttir::ConstantOp>())
    return std::nullopt;

  // Codes take the fewest bits that their range fits, and unsigned ones are moved to lie around 0.
  std::vector<float> codes(staticSizeOf(dequantization.codes));
  ConstantReader(dequantization.codes).read(0, codes.size(), codes.data());
  auto [least, most] = std::ranges::minmax(codes);
  bool isUnsigned = !info(elementOf(dequantization.codes)).isSigned();
  int64_t bits = (isUnsigned ? most < 16 : least >= -8 && most < 8) ? 4 : 8;
  auto shift = static_cast<float>(isUnsigned ? ttir::halfRange(bits) : 0);

  // Any other zero might have been rounded in the model's subtraction.
  auto isCode = [&](float zero) {
    return zero == std::round(zero) && most - zero < 256 && zero - least < 256;
  };
  if (!llvm::all_of(ownZeros.values, isCode))
    return std::nullopt;

  Packer packer(weights, bits, panelWidth, span);
  std::vector<float> scales(packer.scaleCount()), zeros(packer.scaleCount());
  ElementsAttr words = packer.packWords(dequantization.codes, [&](Group group, const Place &place) {
    int64_t position = weights.positionOf(place.batch, place.firstStep, place.column);
    scales[place.scale] = ownScales.at(position);
    zeros[place.scale] = ownZeros.at(position) - shift;
    for (float &code : group)
      code -= shift;
  });

  MLIRContext *context = weights.source.getContext();
  Type scaleType =
      dequantization.scales ? elementOf(dequantization.scales->get()) : BFloat16Type::get(context);
  GroupedWeights grouped{bits, words, packer.packPerScale(scales, scaleType)};
  if (llvm::any_of(zeros, [](float zero) { return zero != 0; }))
    grouped.zeros = packer.packPerScale(zeros, IntegerType::get(context, 16));
  return grouped;
}

} // namespace tenon::cpu
