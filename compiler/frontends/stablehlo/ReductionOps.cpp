#include "compiler/frontends/stablehlo/ReductionOps.h"

#include "compiler/frontends/stablehlo/Window.h"
#include "compiler/ttir/build/Order.h"
#include "compiler/ttir/build/Pooling.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// A running total over fewer elements than this is cheaper window by window.
constexpr int64_t shortestScan = 32;

/// The combiner of TTIR's sum, prod, max or min that a reduction amounts to, if any.
std::optional<Kind> combinerOf(Region &body, ValueRange inits) {
  Block &block = body.front();
  auto op = dyn_cast<ElementwiseOp>(block.front());
  if (inits.size() != 1 || !op || op->getNextNode() != &block.back() ||
      block.back().getOperand(0) != op->getResult(0) ||
      !llvm::all_of(block.getArguments(), [](Value each) { return each.hasOneUse(); }))
    return std::nullopt;
  const ElementInfo &element = info(elementOf(inits.front()));
  switch (Kind kind = op.getKind()) {
  case Kind::Add: {
    // TTIR's sum starts from +0, which would spoil a total of -0.
    ElementsAttr init = ttir::splatValue(inits.front());
    if (element.isFloat() && init && elementBits(init, 0).isSignMask())
      return std::nullopt;
    return kind;
  }
  case Kind::Multiply:
  case Kind::Maximum:
  case Kind::Minimum:
    // Even 1 times a complex infinity is not that infinity.
    return element.isComplex() ? std::nullopt : std::optional(kind);
  case Kind::BitwiseAnd:
    return element.isBool() ? std::optional(Kind::Minimum) : std::nullopt;
  case Kind::BitwiseOr:
    return element.isBool() ? std::optional(Kind::Maximum) : std::nullopt;
  default:
    return std::nullopt;
  }
}

bool isIdentity(Kind combiner, Value init) {
  ElementsAttr value = ttir::splatValue(init);
  return value && elementBits(value, 0) == ttir::identityBits(combiner, elementOf(init));
}

bool isInfinity(Value init) {
  ElementsAttr value = ttir::splatValue(init);
  return value && info(elementOf(init)).isFloat() &&
         exactValue(scalarOf(elementOf(init), elementBits(value, 0))).isInfinity();
}

Values promote(Lowering &b, ValueRange tensors, Region &body) {
  Values promoted;
  for (auto [tensor, argument] : llvm::zip(tensors, body.getArguments()))
    promoted.push_back(b.cast(tensor, elementOf(argument)));
  return promoted;
}

Lowered lowerReduction(Lowering &b, ValueRange inputs, ValueRange inits, Ints dims, Region &body) {
  std::optional<Kind> combiner = combinerOf(body, inits);
  if (!combiner || sizeOf(inputs.front()) == 0)
    return b.reduceWith(inputs, inits, dims,
                        [&](ValueRange both) { return b.inlineRegion(body, both); });
  Value total = b.reduce(*combiner, inputs.front(), dims);
  if (isIdentity(*combiner, inits.front()))
    return total;
  return b.elementwise(*combiner, {inits.front(), total});
}

/// What reduce and reduce_window both ask of their operands, under their own labels.
bool checkOperands(Checker &c, Operation *op, StringRef counts, StringRef shapes,
                   StringRef elements) {
  unsigned count = op->getNumResults();
  if (!c.require(counts, count > 0 && op->getNumOperands() == 2 * count,
                 "it needs one input and one init value for each result, and at least one result"))
    return false;
  ValueRange inputs = op->getOperands().take_front(count),
             inits = op->getOperands().take_back(count);
  return c.shape(shapes, "each input", inputs, shapeOf(inputs.front())) &&
         c.shape("I2", "each init value", inits, {}) &&
         llvm::equal(inputs, inits, [&](Value input, Value init) {
           return c.element(elements, "the init value", init, elementOf(input));
         });
}

Window windowOf(ReduceWindowOp op) {
  return {op,
          sizesOf(op, "window_dimensions"),
          op.getWindowStrides(),
          op.getPaddingAttr(),
          op.getBaseDilations(),
          op.getWindowDilations()};
}

Window windowOf(SelectAndScatterOp op) {
  Dims ones(rankOf(op.getOperand()), 1);
  return {op, op.getWindowDimensions().value_or(ones), op.getWindowStrides(), op.getPaddingAttr()};
}

Dims dimsWhere(int64_t rank, function_ref<bool(int64_t)> holds) {
  return llvm::filter_to_vector(otherDims(rank, {}), holds);
}

/// A max_pool2d, if the window is planar; otherwise null.
Value asMaxPool2d(Lowering &b, Value input, const Window &window) {
  Dims ignored = dimsWhere(rankOf(input), [&](int64_t dim) { return window.ignores(dim); });
  if (rankOf(input) != 4 || ignored.size() < 2 || !window.padsEdgesOnly() ||
      !window.sizes.isStatic() || sizeOf(input) == 0)
    return {};
  Dims plane = otherDims(4, {ignored.front(), ignored.back()});
  Dims layout = join({ignored.front(), plane, ignored.back()});
  Tensor pooled = ttir::maxPool(
      {.input = b.permute(input, layout),
       .window = {.kernel = pick(window.sizes, plane).staticValues(),
                  .stride = pick(window.strides, plane),
                  .dilation = pick(window.dilations, plane),
                  .padding =
                      join({pick(window.low, plane), pick(window.high, plane)}).staticValues()}});
  return pooled.permute(ascendingOrder(layout));
}

/// JAX writes cumsum and its kin as a window as long as the input, which is quadratic. Null for
/// other windows.
Value asScan(Lowering &b, Region &body, Value input, Value identity, const Window &window) {
  Dims moving = dimsWhere(rankOf(input), [&](int64_t dim) { return !window.ignores(dim); });
  if (moving.size() != 1)
    return {};
  int64_t dim = moving.front();
  Size length = shapeOf(input)[dim];
  bool isForward = window.low[dim] == length - 1 && window.high[dim] == 0;
  bool isBackward = window.low[dim] == 0 && window.high[dim] == length - 1;
  if (surely(length < shortestScan) || window.sizes[dim] != length || window.strides[dim] != 1 ||
      window.dilations[dim] != 1 || window.baseDilations[dim] != 1 || !(isForward || isBackward))
    return {};
  auto runBody = [&](ValueRange both) { return b.inlineRegion(body, both); };
  auto combine = [&](Value earlier, Value later) {
    return b.mapWith({earlier, later}, elementOf(later), runBody).front();
  };
  input = combine(b.broadcast(identity, shapeOf(input)), input);
  Tensor line = b.reverse(input, isForward ? Dims() : Dims{dim});
  auto combineInOrder = [&](const ttir::Tensors &earlier, const ttir::Tensors &later) {
    Value total = isForward ? combine(earlier[0], later[0]) : combine(later[0], earlier[0]);
    return ttir::Tensors{Tensor(b, total)};
  };
  std::optional<Kind> combiner = combinerOf(body, identity);
  Tensor totals = combiner ? runningTotal(*combiner, line, dim)
                           : ttir::scan({line}, dim, combineInOrder).front();
  return b.reverse(totals, isForward ? Dims() : Dims{dim});
}

/// The window's own dimensions in what Window::slide gives.
Dims windowDims(int64_t rank) { return llvm::to_vector(llvm::seq(rank, 2 * rank)); }

/// `reducer(%a: T, %b: T) (%c: U, %d: U) {...}`, where `a` and `c` are the accumulators.
ParseResult parseReducer(OpAsmParser &parser, size_t count, Region &body) {
  SmallVector<OpAsmParser::Argument> arguments(2 * count);
  if (parser.parseKeyword("reducer"))
    return failure();
  for (size_t i = 0; i < count; ++i)
    if (parser.parseLParen() || parser.parseArgument(arguments[i], /*allowType=*/true) ||
        parser.parseComma() || parser.parseArgument(arguments[count + i], /*allowType=*/true) ||
        parser.parseRParen())
      return failure();
  return parser.parseRegion(body, arguments);
}

/// The body that `applies name` stands for.
void buildApplied(Region &body, OperationName name, Type element, Location location) {
  OpBuilder builder(location.getContext());
  Type scalar = tensorType({}, element);
  Block *block = builder.createBlock(&body, {}, {scalar, scalar}, {location, location});
  Operation *applied =
      builder.create(location, name.getIdentifier(), block->getArguments(), scalar);
  builder.create(location, builder.getStringAttr("stablehlo.return"), applied->getResults());
}

} // namespace

ParseResult ReduceOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands, inits;
  auto parsePair = [&]() -> ParseResult {
    return failure(parser.parseLParen() || parser.parseOperand(operands.emplace_back()) ||
                   parser.parseKeyword("init") || parser.parseColon() ||
                   parser.parseOperand(inits.emplace_back()) || parser.parseRParen());
  };
  if (parser.parseCommaSeparatedList(parsePair))
    return failure();
  operands.append(inits);

  FailureOr<OperationName> applied = failure();
  if (succeeded(parser.parseOptionalKeyword("applies"))) {
    applied = parser.parseCustomOperationName();
    if (failed(applied))
      return failure();
  }
  DenseI64ArrayAttr dims;
  FunctionType type;
  if (parser.parseKeyword("across") || parser.parseKeyword("dimensions") || parser.parseEqual() ||
      parser.parseCustomAttributeWithFallback(dims, {}, "dimensions", state.attributes) ||
      parser.parseOptionalAttrDict(state.attributes) || parser.parseColonType(type) ||
      parser.resolveOperands(operands, type.getInputs(), parser.getNameLoc(), state.operands))
    return failure();
  state.addTypes(type.getResults());
  if (failed(applied))
    return parseReducer(parser, inits.size(), *state.addRegion());
  if (type.getNumResults() != 1 || !isTensor(type.getResult(0)))
    return parser.emitError(parser.getNameLoc(), "a reduce that `applies` an op gives one tensor");
  buildApplied(*state.addRegion(), *applied, getElementTypeOrSelf(type.getResult(0)),
               state.location);
  return success();
}

void ReduceOp::print(OpAsmPrinter &printer) {
  llvm::interleaveComma(llvm::zip(getInputs(), getInitValues()), printer, [&](auto pair) {
    printer << '(' << std::get<0>(pair) << " init: " << std::get<1>(pair) << ')';
  });
  printer << " across dimensions = " << show(getDimensions());
  printer.printOptionalAttrDict((*this)->getDiscardableAttrDictionary().getValue());
  printer << " : ";
  printer.printFunctionalType(*this);
  printer << " reducer";
  unsigned count = getBody().getNumArguments() / 2;
  for (unsigned i = 0; i < count; ++i) {
    printer << '(';
    printer.printRegionArgument(getBody().getArgument(i));
    printer << ", ";
    printer.printRegionArgument(getBody().getArgument(count + i));
    printer << ") ";
  }
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

bool ReduceOp::check(Checker &c) {
  if (!checkOperands(c, *this, "C3", "C1", "C2"))
    return false;
  Shape shape = shapeOf(getInputs().front());
  return c.inRange("C4", "dimensions", getDimensions(), shape.size()) &&
         c.unique("C5", "dimensions", getDimensions()) &&
         c.combiner("C6", "the body", getBody(), getInputs()) &&
         c.shape("C7", "each result", getResults(),
                 pick(shape, otherDims(shape.size(), getDimensions()))) &&
         c.combined("C8", getBody());
}

Lowered ReduceOp::lower(Lowering &b) {
  Values inputs = promote(b, getInputs(), getBody());
  return lowerReduction(b, inputs, promote(b, getInitValues(), getBody()), getDimensions(),
                        getBody());
}

bool ReduceWindowOp::check(Checker &c) {
  if (!checkOperands(c, *this, "C1", "C2", "C3"))
    return false;
  Shape shape = shapeOf(getInputs().front());
  Window window = windowOf(*this);
  return c.count("C4", "window_dimensions", window.sizes, shape.size()) &&
         c.atLeast("C5", "window_dimensions", window.sizes, 1) &&
         c.count("C6", "window_strides", window.strides, shape.size()) &&
         c.atLeast("C7", "window_strides", window.strides, 1) &&
         c.count("C8", "base_dilations", window.baseDilations, shape.size()) &&
         c.atLeast("C9", "base_dilations", window.baseDilations, 1) &&
         c.count("C10", "window_dilations", window.dilations, shape.size()) &&
         c.atLeast("C11", "window_dilations", window.dilations, 1) &&
         window.checkPadding(c, "C12", shape) &&
         c.combiner("C13", "the body", getBody(), getInputs()) &&

         c.shape("C15", "each result", getResults(), window.positions(shape)) &&
         c.combined("C16", getBody());
}

Lowered ReduceWindowOp::lower(Lowering &b) {
  Values inputs = promote(b, getInputs(), getBody());
  Values inits = promote(b, getInitValues(), getBody());
  Window window = windowOf(*this);
  Shape counts = window.positions(shapeOf(inputs.front()));
  if (llvm::is_contained(counts, 0))
    return llvm::map_to_vector(inits,
                               [&](Value init) -> Value { return b.broadcast(init, counts); });

  std::optional<Kind> combiner = combinerOf(getBody(), inits);
  bool fromIdentity = combiner && isIdentity(*combiner, inits.front());
  // Whatever the body, an infinite init is meant as its identity, as in a running logsumexp.
  if (fromIdentity || (inits.size() == 1 && isInfinity(inits.front())))
    if (Value scan = asScan(b, getBody(), inputs.front(), inits.front(), window))
      return scan;
  if (fromIdentity && combiner == Kind::Maximum)
    if (Value pooled = asMaxPool2d(b, inputs.front(), window))
      return pooled;
  for (auto [input, init] : llvm::zip(inputs, inits))
    input = window.slide(b, input, init);
  return lowerReduction(b, inputs, inits, windowDims(counts.size()), getBody());
}

bool SelectAndScatterOp::check(Checker &c) {
  Shape shape = shapeOf(getOperand());
  Type element = elementOf(getOperand()), scalar = tensorType({}, element);
  Window window = windowOf(*this);
  return c.element("C1", "source", getSource(), element) &&
         c.shape("I3", "init_value", getInitValue(), {}) &&
         c.element("C3", "init_value", getInitValue(), element) &&
         c.count("C4", "window_dimensions", window.sizes, shape.size()) &&
         c.atLeast("C5", "window_dimensions", window.sizes, 1) &&
         c.count("C6", "window_strides", window.strides, shape.size()) &&
         c.atLeast("C7", "window_strides", window.strides, 1) &&
         window.checkPadding(c, "C8", shape) &&
         c.shape("C2", "source", getSource(), window.positions(shape)) &&
         c.signature("C9", "select", getSelect(), {scalar, scalar},
                     tensorType({}, IntegerType::get(getContext(), 1))) &&
         c.combiner("C10", "scatter", getScatter(), getOperand()) &&
         c.shape("C11", "the result", getResult(), shape) && c.combined("C12", getScatter());
}

Lowered SelectAndScatterOp::lower(Lowering &b) {
  Shape shape = shapeOf(getOperand());
  Size size = sizeOf(getOperand());
  Value init = b.cast(getInitValue(), elementOf(getResult()));
  if (size == 0 || sizeOf(getSource()) == 0)
    return b.broadcast(init, shape);

  // Each window selects an element together with its position. Padding is at -1, and never wins.
  Type integer = b.builder.getIntegerType(surely(size <= INT32_MAX) ? 32 : 64);
  Value nowhere = b.scalar(integer, -1.0);
  Window window = windowOf(*this);
  Values candidates{window.slide(b, getOperand()),
                    window.slide(b, b.reshape(b.iota(size, 0, integer), shape), nowhere)};
  auto choose = [&](ValueRange both) -> Lowered {
    Tensor best(b, both[0]), bestAt(b, both[1]), next(b, both[2]), nextAt(b, both[3]);
    Lowered prefersBest = b.inlineRegion(getSelect(), {best, next});
    if (!prefersBest)
      return std::nullopt;
    Tensor stays = ((bestAt >= 0) & Tensor(b, prefersBest->front())) | (nextAt < 0);
    return Values{where(stays, best, next), where(stays, bestAt, nextAt)};
  };
  Value selected =
      b.reduceWith(candidates, {getInitValue(), nowhere}, windowDims(shape.size()), choose).back();

  Value updates = b.reshape(b.cast(getSource(), elementOf(init)), join({shapeOf(selected), 1}));
  Values results =
      b.scatterWith(b.broadcast(init, size), selected, updates, {0},
                    [&](ValueRange both) { return b.inlineRegion(getScatter(), both); });
  return b.reshape(results.front(), shape);
}

bool SortOp::check(Checker &c) {
  if (!c.require("C1", !getInputs().empty(), "it needs at least one input"))
    return false;
  int64_t rank = rankOf(getInputs().front());
  SmallVector<Type> pairs;
  for (Value input : getInputs())
    pairs.append(2, tensorType({}, elementOf(input)));
  return c.types("C2", "the list of results", getResultTypes(), getOperandTypes()) &&
         c.shape("C3", "each input", getInputs(), shapeOf(getInputs().front())) &&
         c.require("C4", -rank <= getDimension() && getDimension() < rank, "dimension ",
                   getDimension(), " is out of range for rank ", rank) &&
         c.signature("C5", "the comparator", getBody(), pairs,
                     tensorType({}, IntegerType::get(getContext(), 1)));
}

Lowered SortOp::lower(Lowering &b) {
  return b.sortWith(getInputs(), llvm::mod(getDimension(), rankOf(getInputs().front())),
                    [&](ValueRange pairs) { return b.inlineRegion(getBody(), pairs); });
}

bool MapOp::check(Checker &c) {
  if (!c.require("C2", !getInputs().empty(), "it needs at least one input"))
    return false;
  Shape shape = shapeOf(getInputs().front());
  auto scalarLike = [](Value tensor) -> Type { return tensorType({}, elementOf(tensor)); };
  return c.shape("C1", "each input", getInputs(), shape) &&
         c.shape("C1", "the result", getResult(), shape) &&
         c.equal("C3", "dimensions", getDimensions(), otherDims(shape.size(), {})) &&
         c.signature("C4", "the computation", getComputation(),
                     llvm::map_to_vector(getInputs(), scalarLike), scalarLike(getResult()));
}

Lowered MapOp::lower(Lowering &b) {
  return b.mapWith(getInputs(), elementOf(getResult()),
                   [&](ValueRange elements) { return b.inlineRegion(getComputation(), elements); });
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/ReductionOps.inc"
