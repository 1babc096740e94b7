// What the converter can find out about the elements of a tensor.
#include "compiler/frontends/Frontend.h"
#include "compiler/frontends/onnx/Converter.h"
#include "compiler/support/Constants.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tenon::onnx {
namespace {

/// An input of at most this many numbers, in at most one dimension, may be a shape or the like.
constexpr int64_t fewNumbers = 16;
/// A guess at a computed size. Only speed depends on it.
constexpr int64_t typicalCount = 64;

/// What a tensor follows from, beside constants and the shapes of the inputs.
struct Origin {
  Origin(Value tensor, Block *entry, unsigned inputCount) {
    SetVector<Value> sources;
    sources.insert(tensor);
    for (size_t next = 0; next < sources.size() && !hasData; ++next) {
      Value value = sources[next];
      hasData = llvm::any_of(shapeOf(value), isComputed);
      if (auto input = dyn_cast<BlockArgument>(value)) {
        hasData |= input.getOwner() != entry || input.getArgNumber() >= inputCount ||
                   rankOf(input) > 1 || possibly(sizeOf(input) > fewNumbers) ||
                   !shapeOf(input).isStatic();
        smallInputs.push_back(input.getArgNumber());
        continue;
      }
      Operation *op = value.getDefiningOp();
      auto size = dyn_cast<ttir::SizeOp>(op);
      hasData |= op->getNumRegions() > 0 || (size && isComputed(size.getValue()));
      sources.insert_range(op->getOperands());
    }
  }

  static bool isComputed(Size size) { return !computedSymbolsOf(size).empty(); }

  SmallVector<unsigned> smallInputs;
  /// Whether there is anything else.
  bool hasData = false;
};

} // namespace

std::optional<Shape> Converter::formulasIn(Tensor tensor) {
  return evaluateSizes(tensor, evaluate);
}

bool Converter::wishForValues(Tensor tensor) {
  Origin origin(tensor, &target.front(), source.getNumArguments());
  if (origin.hasData)
    return false;
  for (unsigned index : origin.smallInputs)
    source.setArgAttr(index, needsValueAttr, builder.getUnitAttr());
  return !origin.smallInputs.empty();
}

void Converter::refuseUnknown(Tensor tensor) {
  wishForValues(tensor);
  throw ttir::ArgumentError("needs the elements of an input to be known when it is compiled");
}

bool Converter::assume(Claim claim) {
  llvm::SaveAndRestore assuming(symbols.isAssuming, true);
  return demand(claim);
}

Size Converter::computedSize(Tensor value) {
  need(builder.getInsertionBlock() == &target.front(),
       "a size that depends on values, which is not supported inside a loop");
  // The conversion may run again, and the node must then find what is known of its symbol.
  auto place = llvm::cast<FileLineColLoc>(current->getLoc());
  std::string name = base::join("node", place.getLine(), '.', computedCounts[current]++);
  Atom *symbol = symbols.findSymbol(name);
  if (!symbol) {
    symbol = &symbols.addSymbol(name, typicalCount);
    symbol->isComputed = true;
  }
  computed.emplace_back(symbol, value.toIndex().reshape({}));
  return symbols.resolve(symbol->asSize());
}

Size Converter::countIn(Tensor tensor, std::optional<Size> most) {
  std::optional<Shape> formulas = formulasIn(tensor.reshape({}).toIndex());
  // If the model turns out not to compile with a symbol, it may with a constant.
  if (!formulas)
    wishForValues(tensor);
  Size count = formulas ? formulas->front() : computedSize(tensor);
  need(count >= 0, "a count that is not negative, not ", count);
  // A branch that is not taken must get by with any count.
  if (most && isTaken) {
    check(number(count) <= number(*most), "needs a count of at most {0}, not {1}",
          {number(*most), number(count)});
    return min(count, *most);
  }
  if (most)
    need(count <= *most, "a count of at most ", *most, ", not ", count);
  return count;
}

Shape Converter::sizesIn(Tensor tensor) {
  need(tensor.element().isInteger(), "integers for its sizes, not ", tensor.element());
  if (std::optional<Shape> formulas = formulasIn(tensor))
    return *formulas;
  Shape sizes;
  // Often only one of a shape's parts depends on values.
  if (auto parts = tensor.getDefiningOp<ttir::ConcatOp>(); parts && tensor.rank() == 1) {
    for (Value part : parts.getInputs())
      sizes.append(sizesIn({*this, part}));
    return sizes;
  }
  // What follows from shapes alone, but by way of floats, is computed as the program runs.
  Origin origin(tensor, &target.front(), source.getNumArguments());
  if (!origin.hasData && !origin.smallInputs.empty())
    refuseUnknown(tensor);
  int64_t count = staticSizeOf(tensor);
  need(count <= 8 * fewNumbers, "fewer sizes than ", count);
  for (int64_t index : llvm::seq(count))
    sizes.push_back(computedSize(tensor.flatten().slice(0, index, index + 1)));
  return sizes;
}

Dims Converter::intsIn(Tensor tensor) {
  need(tensor.element().isInteger(), "integers, not ", tensor.element());
  std::optional<Shape> formulas = formulasIn(tensor);
  if (!formulas)
    refuseUnknown(tensor);
  return formulas->staticValues();
}

SmallVector<double> Converter::realsIn(Tensor tensor) {
  need(!info(tensor.element()).isComplex(), "real numbers");
  need(sizeOf(tensor) <= 8 * fewNumbers, "fewer numbers than ", sizeOf(tensor));
  if (sizeOf(tensor) == 0)
    return {};
  ElementsAttr value = evaluate(tensor.to(builder.getF64Type()));
  if (!value)
    refuseUnknown(tensor);
  FloatElements elements(value);
  return llvm::map_to_vector(llvm::seq(staticSizeOf(tensor)),
                             [&](int64_t index) { return elements[index]; });
}

} // namespace tenon::onnx
