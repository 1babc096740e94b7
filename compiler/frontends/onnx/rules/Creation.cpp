// Ops that make a tensor from numbers and shapes, random ones among them.
#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/ttir/build/Functions.h"

#include <numbers>

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

Results constant(const Node &node) {
  Converter &b = node.b;
  Type f32 = b.builder.getF32Type();
  if (node.has("value_int"))
    return b.number(node.integer("value_int"));
  if (node.has("value_ints"))
    return b.numbers(node.ints("value_ints"));
  if (node.has("value_float"))
    return b.scalar(f32, node.real("value_float"));
  if (node.has("value_floats")) {
    auto reals = llvm::to_vector_of<float>(node.reals("value_floats"));
    return b.constant(DenseElementsAttr::get(tensorType(reals.size(), f32), ArrayRef(reals)));
  }
  need(!node.has("value_string") && !node.has("value_strings"),
       "numbers, since strings are not supported");
  return b.constant(node.tensor("value"));
}

Results constantOfShape(const Node &node) {
  Converter &b = node.b;
  Tensor value = node.has("value") ? b.constant(node.tensor("value")).reshape({})
                                   : b.scalar(b.builder.getF32Type(), 0);
  return value.broadcastTo(b.sizesIn(node.input(0)));
}

Results shape(const Node &node) {
  Shape sizes = node.input(0).shape();
  int64_t rank = std::ssize(sizes);
  auto fromFront = [&](int64_t dim) {
    return std::clamp<int64_t>(dim < 0 ? dim + rank : dim, 0, rank);
  };
  int64_t begin = fromFront(node.integer("start", 0)), end = fromFront(node.integer("end", rank));
  return node.b.numbers(sizes.slice(begin, std::max<int64_t>(end - begin, 0)));
}

Results size(const Node &node) { return node.b.number(sizeOf(node.input(0))); }

Results range(const Node &node) {
  Converter &b = node.b;
  node.ignore("stash_type");
  Type element = node.input(0).element();
  auto wide = [&](size_t input) {
    Tensor x = node.scalarInput(input);
    return isFloat(x) ? x.to(b.builder.getF64Type()) : x.toIndex();
  };
  Tensor start = wide(0), limit = wide(1), step = wide(2);
  b.check(notEqual(step, 0), "has a step of 0");
  Tensor distance = limit - start;
  Tensor steps = isFloat(step) ? ceil(distance / step) : (distance + step - sign(step)) / step;
  Size count = b.countIn(maximum(steps.toIndex(), 0));
  // Of floats, the steps round as the specification's formula does.
  Type own = isFloat(step) ? atLeastF32(element) : element;
  Tensor indices = b.iota(count, 0, own);
  return (start.to(own) + indices * step.to(own)).to(element);
}

/// How far each element of a matrix lies above the diagonal.
Tensor aboveDiagonal(Tensor matrices) {
  return (matrices.indicesAlong(-1) - matrices.indicesAlong(-2)).toIndex();
}

Results eyeLike(const Node &node) {
  Tensor x = node.input(0).expectRank(2);
  Type element = node.type("dtype") ? node.type("dtype") : x.element();
  return equal(aboveDiagonal(x), node.b.number(node.integer("k", 0))).to(element);
}

Results triangle(const Node &node) {
  Tensor x = node.input(0);
  Tensor offset = node.optionalInput(1) ? node.scalarInput(1).toIndex() : node.b.number(0);
  Tensor height = aboveDiagonal(x);
  return where(node.flag("upper", true) ? height >= offset : height <= offset, x, 0);
}

Results oneHot(const Node &node) {
  Converter &b = node.b;
  int64_t axis = node.integer("axis", -1);
  Tensor indices = node.input(0).toIndex().unsqueeze(axis), offAndOn = node.input(2).reshape(2);
  Size depth = b.sizesIn(node.scalarInput(1).toIndex()).front();
  need(depth >= 0, "a depth that is not negative");
  Shape alongAxis(indices.rank(), 1);
  alongAxis[indices.axis(axis)] = depth;
  indices = where(indices < 0, indices + b.number(depth), indices);
  return where(equal(indices, b.upTo(depth).reshape(alongAxis)), offAndOn.slice(0, 1, 2),
               offAndOn.slice(0, 0, 1));
}

/// Numbers in (0, 1) as f64, which differ from run to run.
Tensor uniform(const Node &node, const Shape &shape) {
  Converter &b = node.b;
  need(isa_and_present<func::FuncOp>(b.builder.getInsertionBlock()->getParentOp()),
       "random numbers, which are not supported inside a loop");
  Tensor stream = b.newStream(/*isRepeatable=*/node.has("seed"));
  Tensor seed = scalarLike(stream, APInt(64, node.seed()));
  Tensor bits = randomBits(seed, stream.broadcastTo(shape), shape);
  constexpr double keptBits = 52;
  return ((bits >> (64 - keptBits)).to(b.builder.getF64Type()) + 0.5) * std::exp2(-keptBits);
}

/// Either has an input to be like, or a `shape`.
std::pair<Shape, Type> randomResult(const Node &node) {
  Tensor like = node.optionalInput(0);
  Type element = like ? like.element() : node.b.builder.getF32Type();
  return {like ? like.shape() : Shape(node.ints("shape")),
          node.type("dtype") ? node.type("dtype") : element};
}

Results randomUniform(const Node &node) {
  auto [shape, element] = randomResult(node);
  double low = node.real("low", 0), high = node.real("high", 1);
  return (uniform(node, shape) * (high - low) + low).to(element);
}

/// By the method of Box and Muller.
Results randomNormal(const Node &node) {
  auto [shape, element] = randomResult(node);
  Type real = atLeastF32(element);
  Tensor radius = sqrt(log(uniform(node, shape).to(real)) * -2);
  Tensor angle = uniform(node, shape).to(real) * (2 * std::numbers::pi);
  return (radius * cos(angle) * node.real("scale", 1) + node.real("mean", 0)).to(element);
}

Results bernoulli(const Node &node) {
  auto [shape, element] = randomResult(node);
  Tensor drawn = uniform(node, shape);
  return (drawn < node.input(0).to(drawn.element())).to(element);
}

Results dropout(const Node &node) {
  Converter &b = node.b;
  node.ignore("ratio");
  node.ignore("seed");
  Tensor x = node.input(0), ratio = node.optionalInput(1);
  // Before opset 10, the mask has the input's type.
  Type maskType = node.opset() < 10 ? x.element() : b.builder.getI1Type();
  if (!node.optionalInput(2) || b.formulasIn(node.input(2)) == Shape{0})
    return {x, b.scalar(maskType, 1).broadcastTo(x.shape())};
  Tensor drawn = uniform(node, x.shape());
  ratio = ratio ? ratio.reshape({}).to(drawn.element()) : scalarLike(drawn, 0.5);
  ratio = where(node.scalarInput(2), ratio, 0);
  Tensor isKept = drawn >= ratio, wide = floatsOf(x);
  return {where(isKept, wide / (1 - ratio).to(wide.element()), 0).to(x.element()), isKept};
}

} // namespace

Rules creationRules() {
  return {
      {"Constant", constant},
      {"ConstantOfShape", constantOfShape},
      {"Shape", shape},
      {"Size", size},
      {"Range", range},
      {"EyeLike", eyeLike},
      {"Trilu", triangle},
      {"OneHot", oneHot},
      {"RandomUniform RandomUniformLike", randomUniform},
      {"RandomNormal RandomNormalLike", randomNormal},
      {"Bernoulli", bernoulli},
      {"Dropout", dropout},
  };
}

} // namespace tenon::onnx
