#include "compiler/frontends/stablehlo/ConvolutionOps.h"

#include "compiler/frontends/stablehlo/Products.h"
#include "compiler/frontends/stablehlo/Window.h"
#include "compiler/ttir/build/Convolution.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// `[[0, 1], [2, 2]]`
ParseResult parsePadding(OpAsmParser &parser, DenseIntElementsAttr &padding) {
  Dims amounts;
  auto parsePair = [&]() -> ParseResult {
    return failure(parser.parseLSquare() || parser.parseInteger(amounts.emplace_back()) ||
                   parser.parseComma() || parser.parseInteger(amounts.emplace_back()) ||
                   parser.parseRSquare());
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parsePair))
    return failure();
  padding = DenseIntElementsAttr::get(
      tensorType({std::ssize(amounts) / 2, 2}, parser.getBuilder().getI64Type()), amounts);
  return success();
}

/// `[false, true]`, or `[0, 1]`
ParseResult parseFlags(OpAsmParser &parser, DenseBoolArrayAttr &flags) {
  SmallVector<bool> values;
  auto parseFlag = [&]() -> ParseResult {
    // MLIR 22's parseInteger takes these keywords too, but gives the wrong value for `false`.
    StringRef keyword;
    int64_t number = 0;
    if (failed(parser.parseOptionalKeyword(&keyword, {"false", "true"})) &&
        parser.parseInteger(number))
      return failure();
    values.push_back(keyword == "true" || number != 0);
    return success();
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseFlag))
    return failure();
  flags = parser.getBuilder().getDenseBoolArrayAttr(values);
  return success();
}

/// `{stride = [2], pad = [[1, 1]], lhs_dilate = [1], rhs_dilate = [1], reverse = [false]}`
ParseResult parseWindow(OpAsmParser &parser, DenseI64ArrayAttr &strides,
                        DenseIntElementsAttr &padding, DenseI64ArrayAttr &lhsDilation,
                        DenseI64ArrayAttr &rhsDilation, DenseBoolArrayAttr &reversal) {
  return parser.parseCommaSeparatedList(AsmParser::Delimiter::Braces, [&]() -> ParseResult {
    SMLoc start = parser.getCurrentLocation();
    StringRef key;
    // A comma may end the list.
    if (parser.parseOptionalKeyword(&key))
      return success();
    if (parser.parseEqual())
      return failure();
    if (key == "pad")
      return parsePadding(parser, padding);
    if (key == "reverse")
      return parseFlags(parser, reversal);
    for (auto [name, list] : {std::pair{"stride", &strides}, std::pair{"lhs_dilate", &lhsDilation},
                              std::pair{"rhs_dilate", &rhsDilation}})
      if (key == name)
        return parser.parseCustomAttributeWithFallback(*list);
    return parser.emitError(start, "a convolution's window has no field `") << key << "`";
  });
}

void printWindow(OpAsmPrinter &printer, Operation *, DenseI64ArrayAttr strides,
                 DenseIntElementsAttr padding, DenseI64ArrayAttr lhsDilation,
                 DenseI64ArrayAttr rhsDilation, DenseBoolArrayAttr reversal) {
  llvm::ListSeparator comma;
  auto printList = [&](StringRef name, auto list) {
    if (!list)
      return;
    printer << StringRef(comma) << name << " = ";
    list.print(printer);
  };
  printer << '{';
  printList("stride", strides);
  if (padding) {
    auto amounts = llvm::to_vector(padding.getValues<int64_t>());
    printer << StringRef(comma) << "pad = [";
    llvm::interleaveComma(llvm::seq(amounts.size() / 2), printer,
                          [&](size_t dim) { printInts(printer, Ints(amounts).slice(2 * dim, 2)); });
    printer << ']';
  }
  printList("lhs_dilate", lhsDilation);
  printList("rhs_dilate", rhsDilation);
  printList("reverse", reversal);
  printer << '}';
}

/// The entries between the batch and the feature.
template <class List>
List spatial(const List &values) {
  return values.drop_front().drop_back();
}

Window windowOf(ConvolutionOp op) {
  return {op,
          pick(shapeOf(op.getRhs()), spatial(op.getDimensionNumbers().getKernel())),
          op.getWindowStrides(),
          op.getPaddingAttr(),
          op.getLhsDilation(),
          op.getRhsDilation()};
}

/// Batch groups are feature groups once each group of the batch lies beside the others' features.
Value batchToFeatures(Lowering &b, Value input, int64_t groups) {
  if (groups == 1)
    return input;
  Shape shape(shapeOf(input));
  Size features = shape.back();
  Value split = b.reshape(input, {groups, sizeOf(input) / (groups * features), features});
  shape.front() /= groups;
  shape.back() *= groups;
  return b.reshape(b.permute(split, {1, 0, 2}), shape);
}

} // namespace

bool ConvolutionOp::check(Checker &c) {
  int64_t rank = rankOf(getLhs());
  ConvDimsAttr dims = getDimensionNumbers();
  auto isLayout = [&](StringRef sizeLabel, StringRef label, StringRef what, Ints layout) {
    return c.count(sizeLabel, what, layout, rank) && c.inRange(label, what, layout, rank) &&
           c.unique(label, what, layout);
  };
  int64_t featureGroups = getFeatureGroupCount(), batchGroups = getBatchGroupCount();
  if (!(c.require("C1", rank >= 2, "lhs must have at least rank 2") &&
        c.equal("C1", "the rank of rhs", rankOf(getRhs()), rank) &&
        isLayout("C12", "C13", "the input's layout", dims.getInput()) &&
        isLayout("C17", "C18", "the kernel's layout", dims.getKernel()) &&
        isLayout("C19", "C20", "the output's layout", dims.getOutput()) &&
        c.atLeast("C21", "feature_group_count", featureGroups, 1) &&
        c.atLeast("C22", "batch_group_count", batchGroups, 1) &&
        c.require("C23", featureGroups == 1 || batchGroups == 1,
                  "feature_group_count or batch_group_count must be 1")))
    return false;

  Shape input = pick(shapeOf(getLhs()), dims.getInput());
  Shape kernel = pick(shapeOf(getRhs()), dims.getKernel());
  Window window = windowOf(*this);
  auto splits = [&](StringRef label, StringRef what, Size size, int64_t groups) {
    return c.require(label, demandEqual(size % groups, 0), what, " of size ", size,
                     " cannot be split into ", groups, " groups");
  };
  size_t reversals = getWindowReversal() ? getWindowReversal()->size() : 0;
  return c.count("C2", "window_strides", window.strides, rank - 2) &&
         c.atLeast("C3", "window_strides", window.strides, 1) &&
         c.count("C5", "lhs_dilation", window.baseDilations, rank - 2) &&
         c.atLeast("C6", "lhs_dilation", window.baseDilations, 1) &&
         c.count("C7", "rhs_dilation", window.dilations, rank - 2) &&
         c.atLeast("C8", "rhs_dilation", window.dilations, 1) &&
         (reversals == 0 || c.equal("C9", "the size of window_reversal", reversals, rank - 2)) &&
         splits("C10", "the batch", input.front(), batchGroups) &&
         splits("C11", "the input feature dimension", input.back(), featureGroups) &&
         c.equal("C14", "the size of the kernel's input feature dimension", kernel.back(),
                 input.back() / featureGroups) &&
         splits("C15", "the output feature dimension", kernel.front(), batchGroups) &&
         splits("C16", "the output feature dimension", kernel.front(), featureGroups) &&
         checkPrecisions(c, "C24", getPrecisionConfigAttr()) &&
         window.checkPadding(c, "C4", spatial(input)) &&
         c.equal("C26", "the result's rank", rankOf(getResult()), rank) &&
         c.shape("C25", "the result", getResult(),
                 pick(join({input.front() / batchGroups, window.positions(spatial(input)),
                            kernel.front()}),
                      ascendingOrder(dims.getOutput()))) &&
         checkFactors(c, "C27", getLhs(), getRhs());
}

Lowered ConvolutionOp::lower(Lowering &b) {
  ConvDimsAttr dims = getDimensionNumbers();
  Type element = productType(getLhs(), getRhs(), elementOf(getResult()));
  Ints layout = dims.getKernel();
  Value input = b.cast(b.permute(getLhs(), dims.getInput()), element);
  Value kernel =
      b.cast(b.permute(getRhs(), join({layout.front(), layout.back(), spatial(layout)})), element);
  Window window = windowOf(*this);
  int64_t groups = getFeatureGroupCount() * getBatchGroupCount();

  Shape counts = window.positions(spatial(shapeOf(input)));
  Shape shape = join({shapeOf(input)[0] / getBatchGroupCount(), counts, shapeOf(kernel)[0]});
  if (sizeOf(kernel) == 0 || llvm::is_contained(shape, 0))
    return b.zeros(pick(shape, ascendingOrder(dims.getOutput())), elementOf(getResult()));

  Dims reversed;
  for (auto [dim, flag] : llvm::enumerate(getWindowReversal().value_or(ArrayRef<bool>())))
    if (flag)
      reversed.push_back(2 + dim);
  kernel = b.reverse(kernel, reversed);
  input = batchToFeatures(b, input, getBatchGroupCount());

  Value result = ttir::convolveSpread({.input = {b, input},
                                       .kernel = {b, kernel},
                                       .strides = window.strides,
                                       .dilations = window.dilations,
                                       .low = window.low,
                                       .high = window.highFor(spatial(shapeOf(input))),
                                       .gaps = window.interior(),
                                       .groups = groups});
  return b.permute(b.cast(result, elementOf(getResult())), ascendingOrder(dims.getOutput()));
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/ConvolutionOps.inc"
