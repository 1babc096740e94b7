// The generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3". The specification
// leaves open how their words fill a tensor; here they fill it as in XLA, so JAX's numbers repeat.
#include "compiler/frontends/stablehlo/RandomOps.h"

#include <numbers>

using namespace mlir;

namespace tenon::stablehlo {
namespace {

using Words = SmallVector<Tensor, 4>;

/// Unsigned integers of 32 or 64 bits, and how many values of the counter they used up.
struct Draw {
  Tensor bits;
  int64_t used;
};

Words halves(Lowering &b, Tensor wide) {
  return {wide.to(b.unsignedType(32)), (wide >> 32).to(b.unsignedType(32))};
}

Tensor joined(Lowering &b, Tensor low, Tensor high) {
  return low.to(b.unsignedType(64)) | (high.to(b.unsignedType(64)) << 32);
}

Tensor upTo(Lowering &b, int64_t count) { return b.iota(count, 0, b.unsignedType(64)); }

/// Gives each of `words` the shape `shape`, and takes turns among them along `dim`.
Tensor interleave(Lowering &b, ArrayRef<Tensor> words, Dims shape, int64_t dim, int64_t length) {
  Dims column = shape;
  column.insert(column.begin() + dim + 1, 1);
  Values columns;
  for (Tensor word : words)
    columns.push_back(word.reshape(column));
  shape[dim] *= words.size();
  return b.concat(columns, dim + 1).reshape(shape).slice(dim, 0, length);
}

Words threefry2x32(Words key, Words x) {
  static constexpr int rotations[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  key.push_back(key[0] ^ key[1] ^ 0x1BD11BDA);
  x = {x[0] + key[0], x[1] + key[1]};
  for (int group = 1; group <= 5; ++group) {
    for (int rotation : rotations[(group - 1) % 2]) {
      x[0] = x[0] + x[1];
      x[1] = x[0] ^ ((x[1] << rotation) | (x[1] >> (32 - rotation)));
    }
    x = {x[0] + key[group % 3], x[1] + (key[(group + 1) % 3] + group)};
  }
  return x;
}

Draw threefry(Lowering &b, Tensor key, Tensor counter, Ints shape, bool wide) {
  auto words = [&](int64_t count) {
    return threefry2x32(halves(b, key), halves(b, counter + upTo(b, count)));
  };
  if (wide) {
    int64_t count = llvm::product_of(shape);
    Words x = words(count);
    return {joined(b, x[0], x[1]), count};
  }
  // The two words are neighbours along the first even dimension, or else the longest.
  Dims half = ttir::withRank(shape, std::max<int64_t>(shape.size(), 1)).staticValues();
  int64_t *split = llvm::find_if(half, [](int64_t size) { return size % 2 == 0; });
  if (split == half.end())
    split = llvm::max_element(half);
  int64_t length = *split;
  *split = (length + 1) / 2;
  int64_t count = llvm::product_of(half);
  return {interleave(b, words(count), half, split - half.begin(), length), count};
}

/// `low` and `high` are a counter of 128 bits.
Draw philox(Lowering &b, Tensor key, Tensor low, Tensor high, int64_t size, bool wide) {
  int64_t count = llvm::divideCeilSigned(size, wide ? 2 : 4);
  Type u64 = b.unsignedType(64);
  Tensor lows = low + upTo(b, count);
  Words keys = halves(b, key), x = halves(b, lows);
  x.append(halves(b, high + (lows < low).to(u64)));
  for (int round = 0; round < 10; ++round) {
    Words first = halves(b, x[0].to(u64) * 0xD2511F53),
          second = halves(b, x[2].to(u64) * 0xCD9E8D57);
    x = {second[1] ^ x[1] ^ keys[0], second[0], first[1] ^ x[3] ^ keys[1], first[0]};
    keys = {keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85};
  }
  if (wide)
    x = {joined(b, x[0], x[1]), joined(b, x[2], x[3])};
  return {interleave(b, x, {count}, 0, size), count};
}

} // namespace

bool RngBitGeneratorOp::check(Checker &c) {
  Value state = getInitialState();
  const ElementInfo &element = info(storageType(elementOf(getOutput())));
  bool hasThreeWords =
      staticShapeOf(state) == Ints{3} && getRngAlgorithm() != RngAlgorithm::THREE_FRY;
  return c.element("I2", "initial_state", state,
                   IntegerType::get(getContext(), 64, IntegerType::Unsigned)) &&
         c.type("C1", "output_state", getOutputState(), state) &&
         (hasThreeWords || c.shape("C2", "initial_state", state, 2)) &&
         c.require("", !element.isBool() && !element.isComplex() && element.bits != 6,
                   "it cannot give elements of ", elementOf(getOutput())) &&
         c.require("", hasKnownShape(typeOf(getOutput())), "the output must have a static shape");
}

Lowered RngBitGeneratorOp::lower(Lowering &b) {
  Value state = getInitialState();
  auto word = [&](int64_t at) { return b.sliceDim(state, 0, at, at + 1); };
  Type element = elementOf(getOutput());
  bool wide = info(element).bits == 64, hasThreeWords = staticSizeOf(state) == 3;
  // Without a third word, the key is also the high half of Philox's counter.
  Tensor key = word(0), low = word(1), high = hasThreeWords ? word(2) : key;
  Draw draw = getRngAlgorithm() == RngAlgorithm::THREE_FRY
                  ? threefry(b, key, low, staticShapeOf(getOutput()), wide)
                  : philox(b, key, low, high, staticSizeOf(getOutput()), wide);
  Tensor next = low + b.index(draw.used).to(elementOf(state));
  Values words{key, next};
  if (hasThreeWords)
    words.push_back(high + (next < low).to(elementOf(state)));
  Tensor output = draw.bits.reshape(staticShapeOf(getOutput()));
  return Values{b.concat(words, 0), output.to(b.unsignedType(info(element).bits)).bitcast(element)};
}

bool RngOp::check(Checker &c) {
  const ElementInfo &element = info(expressedType(elementOf(getA())));
  return c.shape("I1", "each of a and b", {getA(), getB()}, {}) &&
         c.require("I1", !element.isComplex(), "a and b must not be complex") &&
         c.element("C1", "each of b and the result", {getB(), getResult()}, elementOf(getA())) &&
         c.require("C2", element.isFloat() || getRngDistribution() != RngDistribution::NORMAL,
                   "a normal distribution needs floats") &&
         c.shape("C3", "shape", getShape(), rankOf(getResult()));
}

Lowered RngOp::lower(Lowering &b) {
  Checker c(*this);
  Type element = elementOf(getA()), u64 = b.unsignedType(64), f64 = b.builder.getF64Type();
  std::optional<Dims> shape = b.staticInts("shape", getShape());
  if (!shape || !c.atLeast("C3", "shape", *shape, 0) ||
      !c.shape("C3", "the result", getResult(), *shape) ||
      !c.require("C3", isTensor(tensorType(*shape, element)), "the shape is too large"))
    return std::nullopt;
  auto bits = [&] {
    Tensor key = b.index(b.randomStreams++).to(u64);
    return threefry(b, key, scalarLike(key, 0), *shape, /*wide=*/true).bits.reshape(*shape);
  };
  // The bounds of a uniform distribution, or the mean and the deviation of a normal one.
  Tensor first(b, getA()), second(b, getB());
  if (!isa<FloatType>(element)) {
    Tensor low = first.to(u64), span = second.to(u64) - low;
    return (low + fmod(bits(), span)).to(element);
  }

  auto belowOne = [&] { return (bits() >> 11).to(f64) * 0x1p-53; };
  Tensor u = belowOne();
  if (getRngDistribution() == RngDistribution::UNIFORM) {
    Tensor x = (first.to(f64) * (1 - u) + second.to(f64) * u).to(element);
    return where((x >= second) | (x < first), first, x); // Rounding may leave [a, b).
  }
  // The Box-Muller transform.
  Tensor radius = sqrt(log1p(-u) * -2);
  Tensor normal = radius * cos(belowOne() * (2 * std::numbers::pi));
  return (first.to(f64) + second.to(f64) * normal).to(element);
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/RandomOps.inc"
