#include "compiler/frontends/stablehlo/ShapeOps.h"

#include "compiler/frontends/stablehlo/Window.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// `[0:4, 1:9:2]`
ParseResult parseRanges(OpAsmParser &parser, DenseI64ArrayAttr &starts, DenseI64ArrayAttr &limits,
                        DenseI64ArrayAttr &strides) {
  Dims begins, ends, steps;
  auto parseRange = [&]() -> ParseResult {
    steps.push_back(1);
    return failure(parser.parseInteger(begins.emplace_back()) || parser.parseColon() ||
                   parser.parseInteger(ends.emplace_back()) ||
                   (succeeded(parser.parseOptionalColon()) && parser.parseInteger(steps.back())));
  };
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseRange))
    return failure();
  starts = parser.getBuilder().getDenseI64ArrayAttr(begins);
  limits = parser.getBuilder().getDenseI64ArrayAttr(ends);
  strides = parser.getBuilder().getDenseI64ArrayAttr(steps);
  return success();
}

void printRanges(OpAsmPrinter &printer, Operation *, Ints starts, Ints limits, Ints strides) {
  printer << '[';
  llvm::interleaveComma(llvm::zip(starts, limits, strides), printer, [&](auto range) {
    auto [start, limit, stride] = range;
    printer << start << ':' << limit;
    if (stride != 1)
      printer << ':' << stride;
  });
  printer << ']';
}

/// For the ops whose result's shape is written nowhere else.
bool hasStaticResult(Checker &c, Value result) {
  return c.require("", hasKnownShape(typeOf(result)), "the result must have a static shape");
}

} // namespace

// A quantized constant, whose type is not its value's, is written `constant() <{...}> : () -> T`.
ParseResult ConstantOp::parse(OpAsmParser &parser, OperationState &state) {
  if (succeeded(parser.parseOptionalLParen())) {
    FunctionType type;
    if (parser.parseRParen() ||
        (succeeded(parser.parseOptionalLess()) &&
         (parser.parseOptionalAttrDict(state.attributes) || parser.parseGreater())) ||
        parser.parseOptionalAttrDict(state.attributes) || parser.parseColonType(type))
      return failure();
    state.addTypes(type.getResults());
    return success();
  }
  ElementsAttr value;
  if (parser.parseOptionalAttrDict(state.attributes) ||
      parser.parseAttribute(value, "value", state.attributes))
    return failure();
  state.addTypes(value.getType());
  return success();
}

void ConstantOp::print(OpAsmPrinter &printer) {
  if (getValue().getType() != getType())
    return printer.printGenericOp(*this, /*printOpName=*/false);
  printer.printOptionalAttrDict((*this)->getDiscardableAttrDictionary().getValue());
  printer << ' ' << getValue();
}

bool ConstantOp::check(Checker &c) {
  ShapedType stored = getType().clone(storageType(elementOf(getResult())));
  auto resource = dyn_cast<DenseResourceElementsAttr>(getValue());
  return hasStaticResult(c, getResult()) &&
         c.require("C1",
                   getValue().getType() == stored ||
                       (isQuantized(elementOf(getResult())) &&
                        getValue().getShapedType().getShape() == stored.getShape()),
                   "the value must have type ", stored, ", but has ", getValue().getType()) &&
         c.require("I1", resource || isa<DenseIntOrFPElementsAttr>(getValue()),
                   "the value must be `dense` or a `dense_resource`");
}

Lowered ConstantOp::lower(Lowering &b) {
  auto resource = dyn_cast<DenseResourceElementsAttr>(getValue());
  if (resource && std::ssize(resource.getData()) != staticBytesOf(getResult()))
    return emitOpError("needs ") << bytesOf(getResult()) << " bytes, but resource `"
                                 << resource.getRawHandle().getKey() << "` has "
                                 << resource.getData().size();
  return b.constant(getValue());
}

bool IotaOp::check(Checker &c) {
  return hasStaticResult(c, getResult()) &&
         c.inRange("C1", "iota_dimension", getIotaDimension(), rankOf(getResult()));
}

Lowered IotaOp::lower(Lowering &b) {
  return b.iota(shapeOf(getResult()), getIotaDimension(), elementOf(getResult()));
}

bool GetDimensionSizeOp::check(Checker &c) {
  return c.inRange("C1", "dimension", getDimension(), rankOf(getOperand())) &&
         c.types("", "the result", getType(), tensorType({}, IntegerType::get(getContext(), 32)));
}

Lowered GetDimensionSizeOp::lower(Lowering &b) {
  Size size = shapeOf(getOperand())[getDimension()];
  if (!demand(size <= INT32_MAX))
    return emitOpError("cannot give the size ") << size << " as an i32";
  return b.size(size, elementOf(getResult()));
}

bool ReshapeOp::check(Checker &c) {
  return c.element("C1", "the result", getResult(), elementOf(getOperand())) &&
         hasStaticResult(c, getResult()) &&
         c.equal("C2", "the number of elements in the result's shape", sizeOf(getResult()),
                 sizeOf(getOperand()));
}

Lowered ReshapeOp::lower(Lowering &b) { return b.reshape(getOperand(), shapeOf(getResult())); }

bool TransposeOp::check(Checker &c) {
  int64_t rank = rankOf(getOperand());
  return c.element("C1", "the result", getResult(), elementOf(getOperand())) &&
         c.count("C2", "permutation", getPermutation(), rank) &&
         c.inRange("C2", "permutation", getPermutation(), rank) &&
         c.unique("C2", "permutation", getPermutation()) &&
         c.shape("C3", "the result", getResult(), pick(shapeOf(getOperand()), getPermutation()));
}

Lowered TransposeOp::lower(Lowering &b) { return b.permute(getOperand(), getPermutation()); }

bool ReverseOp::check(Checker &c) {
  return c.type("C1", "the result", getResult(), getOperand()) &&
         c.unique("C2", "dimensions", getDimensions()) &&
         c.inRange("C3", "dimensions", getDimensions(), rankOf(getOperand()));
}

Lowered ReverseOp::lower(Lowering &b) { return b.reverse(getOperand(), getDimensions()); }

bool BroadcastInDimOp::check(Checker &c) {
  Ints dims = getBroadcastDimensions();
  Shape from = shapeOf(getOperand()), to = shapeOf(getResult());
  auto stretches = [&](Size size, int64_t dim) {
    return size == 1 || (ttir::demandBroadcast(size, to[dim]) && size == to[dim]);
  };
  return c.element("C1", "the result", getResult(), elementOf(getOperand())) &&
         hasStaticResult(c, getResult()) &&
         c.count("C2", "broadcast_dimensions", dims, from.size()) &&
         c.inRange("C3", "broadcast_dimensions", dims, to.size()) &&
         c.unique("C4", "broadcast_dimensions", dims) &&
         (llvm::equal(from, dims, stretches) ||
          c.require("C5", false, "shape ", show(from), " does not broadcast to ",
                    show(pick(to, dims))));
}

Lowered BroadcastInDimOp::lower(Lowering &b) {
  return b.broadcastInDim(getOperand(), shapeOf(getResult()), getBroadcastDimensions());
}

bool BroadcastOp::check(Checker &c) {
  return c.element("", "the result", getResult(), elementOf(getOperand())) &&
         c.atLeast("", "broadcast_sizes", getBroadcastSizes(), 0) &&
         c.shape("", "the result", getResult(), join({getBroadcastSizes(), shapeOf(getOperand())}));
}

Lowered BroadcastOp::lower(Lowering &b) {
  return b.broadcast(getOperand(), join({getBroadcastSizes(), shapeOf(getOperand())}));
}

bool SliceOp::check(Checker &c) {
  Shape starts = sizesOf(*this, "start_indices"), limits = sizesOf(*this, "limit_indices");
  int64_t rank = rankOf(getOperand());
  return c.element("C1", "the result", getResult(), elementOf(getOperand())) &&
         c.count("C2", "start_indices", starts, rank) &&
         c.count("C2", "limit_indices", limits, rank) &&
         c.count("C2", "strides", getStrides(), rank) &&
         c.within("C3", "limit_indices", limits, shapeOf(getOperand())) &&
         c.within("C3", "start_indices", starts, limits) &&
         c.atLeast("C4", "strides", getStrides(), 1) &&
         c.shape("C5", "the result", getResult(), ttir::sliceShape(starts, limits, getStrides()));
}

Lowered SliceOp::lower(Lowering &b) {
  Shape starts = sizesOf(*this, "start_indices"), limits = sizesOf(*this, "limit_indices");
  return b.slice(getOperand(), starts, limits, getStrides());
}

bool PadOp::check(Checker &c) {
  int64_t rank = rankOf(getOperand());
  Shape low = sizesOf(*this, "edge_padding_low"), high = sizesOf(*this, "edge_padding_high");
  Ints interior = getInteriorPadding();
  auto shape = [&] { return paddedShape(shapeOf(getOperand()), low, high, interior); };
  return c.shape("I2", "padding_value", getPaddingValue(), {}) &&
         c.element("C1", "padding_value", getPaddingValue(), elementOf(getOperand())) &&
         c.element("C1", "the result", getResult(), elementOf(getOperand())) &&
         c.count("C2", "edge_padding_low", low, rank) &&
         c.count("C2", "edge_padding_high", high, rank) &&
         c.count("C2", "interior_padding", interior, rank) &&
         c.atLeast("C3", "interior_padding", interior, 0) &&
         checkAmounts(c, shapeOf(getOperand()), low, high, interior) &&
         c.atLeast("C4", "the padded shape", shape(), 0) &&
         c.shape("C4", "the result", getResult(), shape());
}

Lowered PadOp::lower(Lowering &b) {
  return b.padInterior(getOperand(), sizesOf(*this, "edge_padding_low"),
                       sizesOf(*this, "edge_padding_high"), getInteriorPadding(),
                       getPaddingValue());
}

bool ConcatenateOp::check(Checker &c) {
  if (!c.require("C3", !getInputs().empty(), "it needs at least one input"))
    return false;
  Value first = getInputs().front();
  if (!c.inRange("C4", "dimension", getDimension(), rankOf(first)))
    return false;
  Shape pattern(shapeOf(first));
  pattern[getDimension()] = Size::unknown();
  return c.element("C1", "each input", getInputs(), elementOf(first)) &&
         c.shape("C2", "each input", getInputs(), pattern) &&
         c.element("C5", "the result", getResult(), elementOf(first)) &&
         c.shape("C6", "the result", getResult(), ttir::concatShape(getInputs(), getDimension()));
}

Lowered ConcatenateOp::lower(Lowering &b) { return b.concat(getInputs(), getDimension()); }

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/ShapeOps.inc"
