#include "compiler/frontends/stablehlo/Family.h"

using namespace mlir;

namespace tenon::stablehlo {

void setSizes(NamedAttrList &attributes, MLIRContext *context, StringRef name, const Shape &sizes) {
  Dims values = sizes.isStatic() ? sizes.staticValues() : Dims(sizes.size(), 0);
  attributes.set(name, DenseI64ArrayAttr::get(context, values));
  if (!sizes.isStatic())
    attributes.set(("size." + name).str(), SizeListAttr::get(context, sizes));
}

std::optional<Shape> symbolicSizes(Operation *op, StringRef name) {
  auto sizes = op->getAttrOfType<SizeListAttr>(("size." + name).str());
  return sizes ? std::optional(sizes.getSizes()) : std::nullopt;
}

Shape sizesOf(Operation *op, StringRef name) {
  return symbolicSizes(op, name).value_or(op->getAttrOfType<DenseI64ArrayAttr>(name).asArrayRef());
}

InFlightDiagnostic Checker::violation(Text label) {
  if (label.empty())
    return op->emitOpError("is malformed: ");
  return op->emitOpError("violates (") << label << "): ";
}

bool Checker::equal(Text label, Text what, int64_t given, int64_t expected) {
  return require(label, given == expected, what, " must be ", expected, ", but is ", given);
}

bool Checker::equal(Text label, Text what, Size given, Size expected) {
  return demandEqual(given, expected) ||
         require(label, false, what, " must be ", expected, ", but is ", given);
}

bool Checker::equal(Text label, Text what, const Shape &given, const Shape &expected) {
  return demandEqual(given, expected) ||
         require(label, false, what, " must be ", show(expected), ", but is ", show(given));
}

bool Checker::count(Text label, Text what, const Shape &values, int64_t expected) {
  return require(label, std::ssize(values) == expected, what, " must have size ", expected,
                 ", but has size ", values.size());
}

bool Checker::atLeast(Text label, Text what, const Shape &values, int64_t least) {
  return llvm::all_of(values, [&](Size value) { return demand(value >= least); }) ||
         require(label, false, what, " must be at least ", least, ", but is ", show(values));
}

bool Checker::within(Text label, Text what, const Shape &values, const Shape &limits) {
  auto fits = [](Size value, Size limit) { return demand(value >= 0) && demand(value <= limit); };
  return llvm::equal(values, limits, fits) ||
         require(label, false, what, " must lie between 0 and ", show(limits), ", but is ",
                 show(values));
}

bool Checker::inRange(Text label, Text what, Ints dims, int64_t rank) {
  return llvm::all_of(dims, [&](int64_t dim) { return 0 <= dim && dim < rank; }) ||
         require(label, false, what, " must lie in [0, ", rank, "), but is ", show(dims));
}

bool Checker::unique(Text label, Text what, Ints values) {
  Dims ordered(values);
  llvm::sort(ordered);
  return llvm::adjacent_find(ordered) == ordered.end() ||
         require(label, false, what, " must not repeat a value, but is ", show(values));
}

bool Checker::sorted(Text label, Text what, Ints values) {
  return llvm::is_sorted(values) ||
         require(label, false, what, " must be sorted, but is ", show(values));
}

bool Checker::shape(Text label, Text what, ValueRange tensors, const Shape &expected) {
  auto agrees = [](Size given, Size size) {
    return given.isUnknown() || size.isUnknown() || demandEqual(given, size);
  };
  return llvm::all_of(tensors, [&](Value tensor) {
    return llvm::equal(shapeOf(tensor), expected, agrees) ||
           require(label, false, what, " must have shape ", show(expected), ", but has ",
                   show(shapeOf(tensor)));
  });
}

bool Checker::element(Text label, Text what, ValueRange tensors, Type expected) {
  return llvm::all_of(tensors, [&](Value tensor) {
    return require(label, compatible(elementOf(tensor), expected), what, " must have elements of ",
                   expected, ", but has ", elementOf(tensor));
  });
}

bool Checker::type(Text label, Text what, ValueRange tensors, Value like) {
  return shape(label, what, tensors, shapeOf(like)) &&
         element(label, what, tensors, elementOf(like));
}

bool Checker::types(Text label, Text what, TypeRange given, TypeRange expected) {
  return require(label, llvm::equal(given, expected, compatible), what, " must have types (",
                 expected, "), but has (", given, ")");
}

bool Checker::signature(Text label, Text what, Region &region, TypeRange arguments,
                        TypeRange results) {
  Operation *last = region.front().empty() ? nullptr : &region.front().back();
  if (!require(label, last && last->getName().stripDialect() == "return", what,
               " must end with stablehlo.return"))
    return false;
  TypeRange takes(region.front().getArguments()), gives(last->getOperands());
  return (llvm::equal(takes, arguments, compatible) && llvm::equal(gives, results, compatible)) ||
         require(label, false, what, " must have type ",
                 FunctionType::get(op->getContext(), arguments, results), ", but has ",
                 FunctionType::get(op->getContext(), takes, gives));
}

bool Checker::combiner(Text label, Text what, Region &region, ValueRange inputs) {
  SmallVector<Type> scalars;
  for (auto [index, input] : llvm::enumerate(inputs)) {
    Type element = elementOf(input);
    if (index < region.getNumArguments() && isTensor(region.getArgument(index).getType()) &&
        isPromotable(element, elementOf(region.getArgument(index))))
      element = elementOf(region.getArgument(index));
    scalars.push_back(tensorType({}, element));
  }
  SmallVector<Type> twice(scalars);
  twice.append(scalars);
  return signature(label, what, region, twice, scalars);
}

bool Checker::combined(Text label, Region &region) {
  return llvm::all_of(op->getResults(), [&](OpResult result) {
    return element(label, "the result", result,
                   elementOf(region.getArgument(result.getResultNumber())));
  });
}

LogicalResult verifyConstraints(Operation *op) {
  for (Type type : op->getOperandTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type); tensor && !tensor.hasStaticShape())
      return success();
  // The same goes for what the conversion itself builds with symbols.
  for (Type type : op->getResultTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type);
        tensor && isa_and_present<SizeListAttr>(tensor.getEncoding()))
      return success();
  if (llvm::any_of(op->getDiscardableAttrs(),
                   [](NamedAttribute named) { return isa<SizeListAttr>(named.getValue()); }))
    return success();
  Checker checker(op);
  return success(cast<SourceOp>(op).check(checker));
}

} // namespace tenon::stablehlo
