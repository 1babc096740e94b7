#include "compiler/frontends/Inliner.h"

#include "compiler/support/Limits.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

#include "compiler/support/Places.h"
#include "compiler/support/sizes/Symbols.h"

using namespace mlir;

namespace tenon {

using ttir::Lowered;
using Values = ttir::Builder::Values;

namespace {

bool demandDeclared(Type declared, Type given) {
  auto ranked = dyn_cast<RankedTensorType>(declared);
  auto actual = dyn_cast<RankedTensorType>(given);
  auto agrees = [](Size size, Size other) {
    return !size.isStatic() || other.isUnknown() || demandEqual(other, size);
  };
  return !ranked || !actual || llvm::equal(shapeOf(ranked), shapeOf(actual), agrees);
}

bool areTensors(ValueRange values) {
  return llvm::all_of(values.getTypes(), llvm::IsaPred<TensorType>);
}

} // namespace

bool demandSameTypes(TypeRange lhs, TypeRange rhs) {
  for (auto [left, right] : llvm::zip(lhs, rhs))
    if (isa<RankedTensorType>(left) && isa<RankedTensorType>(right))
      demandEqual(shapeOf(cast<RankedTensorType>(left)), shapeOf(cast<RankedTensorType>(right)));
  return lhs == rhs;
}

Inliner::Inliner(OpBuilder &builder, ModuleOp module, Promotion promotion)
    : Builder(builder, module.getLoc(), promotion), module(module), symbols(module) {
  Symbols::of(module.getContext()).subject = [this] { return describeOp(current); };
}

Inliner::~Inliner() { Symbols::of(builder.getContext()).subject = nullptr; }

//===--- Leaves ---===//

Values leaves(ValueRange values) {
  Values tensors;
  for (Value value : values) {
    if (auto group = value.getDefiningOp<UnrealizedConversionCastOp>())
      llvm::append_range(tensors, group.getInputs());
    else
      tensors.push_back(value);
  }
  return tensors;
}

Values Inliner::fromLeaves(TypeRange types, ValueRange tensors) {
  Values values;
  for (Type type : types) {
    Types leafTypes = leafTypesOf(type);
    ValueRange own = tensors.take_front(leafTypes.size());
    tensors = tensors.drop_front(own.size());
    if (leafTypes == Types{type}) {
      values.push_back(own.front());
      continue;
    }
    // This fills in each `?`.
    if (auto tensor = dyn_cast<TensorType>(type))
      type = typeOf(own.front()).clone(tensor.getElementType());
    values.push_back(UnrealizedConversionCastOp::create(builder, location, type, own).getResult(0));
  }
  return values;
}

Inliner::Types Inliner::leafTypesOfAll(TypeRange types) const {
  Types all;
  for (Type type : types)
    all.append(leafTypesOf(type));
  return all;
}

bool Inliner::fits(TypeRange declared, ValueRange tensors) const {
  return llvm::equal(leafTypesOfAll(declared), tensors.getTypes(), [](Type leaf, Type given) {
    return isa<TensorType>(leaf) && getElementTypeOrSelf(leaf) == getElementTypeOrSelf(given) &&
           succeeded(verifyCompatibleShape(leaf, given)) && demandDeclared(leaf, given);
  });
}

//===--- Ops, regions and calls ---===//

Lowered Inliner::convert(Operation *op) {
  // Some regions are converted twice, so nested ones can outgrow what `verifyLimits` has measured.
  ++convertedOps;
  if (convertedOps > maxInlinedOps)
    return emitError(op->getLoc(), "with its nested regions expanded, the model has more than ")
           << maxInlinedOps << " ops, which is the limit";

  llvm::SaveAndRestore atOp(current, op);
  llvm::SaveAndRestore atLocation(location, op->getLoc());
  auto call = dyn_cast<func::CallOp>(op);
  Lowered results = call ? inlineCall(call.getCallee(), leaves(call.getOperands()))
                         : ttir::tryBuild(op, [&] { return lower(op); });
  if (!results || stopped)
    return std::nullopt;
  if (!fits(op->getResultTypes(), *results))
    return error() << "gives (" << TypeRange(*results) << "), but is declared to give ("
                   << leafTypesOfAll(op->getResultTypes()) << ")";
  op->erase();
  return results;
}

Lowered Inliner::inlineRegion(Region &region, ValueRange arguments) {
  if (stopped)
    return std::nullopt;
  IRMapping mapping;
  mapping.map(region.getArguments(), fromLeaves(region.getArgumentTypes(), arguments));
  for (Operation &op : region.front().without_terminator()) {
    // This also puts TTIR values into the op's regions, where they use values from around them.
    Operation *copy = builder.clone(op, mapping);
    if (isKept(copy))
      continue;
    Lowered results = convert(copy);
    if (!results)
      return std::nullopt;
    mapping.map(op.getResults(), fromLeaves(op.getResultTypes(), *results));
  }

  Operation &terminator = region.front().back();
  Values returned;
  for (Value value : terminator.getOperands())
    returned.append(leaves(mapping.lookupOrDefault(value)));
  if (!areTensors(returned))
    return terminator.emitOpError("can pass on only tensors");
  return returned;
}

Lowered Inliner::inlineCall(StringRef callee, ValueRange arguments) {
  auto function = symbols.lookup<func::FuncOp>(callee);
  if (!function || function.isExternal())
    return error() << "needs the body of @" << callee << ", which the model does not hold";
  // A dialect's own return will do: JAX ends the comparator of an ApproxTopK with StableHLO's.
  if (!function.getBody().hasOneBlock() ||
      function.front().back().getName().stripDialect() != "return")
    return function.emitOpError("must be one block that ends with a return");
  if (llvm::is_contained(callStack, callee))
    return error() << "is recursive, which is not supported: @" << llvm::join(callStack, " -> @")
                   << " -> @" << callee;
  // Each call is a few frames of the compiler's own stack.
  if (std::ssize(callStack) == maxDepth)
    return error() << "nests calls more than " << maxDepth << " deep";
  if (!areTensors(arguments))
    return error() << "can pass only tensors";
  if (!fits(function.getArgumentTypes(), arguments))
    return error() << "passes (" << arguments.getTypes() << ") to @" << callee << ", which takes ("
                   << leafTypesOfAll(function.getArgumentTypes()) << ")";

  noteCall(function, arguments);
  callStack.push_back(callee);
  Lowered results = inlineRegion(function.getBody(), arguments);
  callStack.pop_back();
  return results;
}

Values Inliner::orStop(const Lowered &lowered) {
  stopped |= !lowered;
  return lowered.value_or(Values());
}

//===--- Functions ---===//

/// A tensor keeps its attributes, such as its name. The leaves of a tuple have none.
SmallVector<DictionaryAttr> Inliner::leafAttributes(TypeRange types, ArrayAttr attributes) const {
  SmallVector<DictionaryAttr> all;
  for (auto [index, type] : llvm::enumerate(types)) {
    if (attributes && isa<TensorType>(type))
      all.push_back(llvm::cast<DictionaryAttr>(attributes[index]));
    else
      all.append(leafTypesOf(type).size(), builder.getDictionaryAttr({}));
  }
  return all;
}

Lowered Inliner::convertBody(func::FuncOp source, func::FuncOp target) {
  return inlineCall(source.getName(), target.getArguments());
}

LogicalResult Inliner::convertFunction(func::FuncOp source) {
  llvm::SaveAndRestore<Operation *> atFunction(current, source);
  builder.setInsertionPointToEnd(module.getBody());
  auto target = func::FuncOp::create(builder, source.getLoc(), source.getName(),
                                     builder.getFunctionType({}, {}));
  Block *body = builder.createBlock(&target.getBody());
  for (BlockArgument argument : source.getArguments())
    for (Type type : leafTypesOf(inputType(argument.getType()))) {
      if (!ttir::isStorableTensor(type))
        return error()
               << "needs tensors of static shape and a supported element type, but argument "
               << argument.getArgNumber() << " is " << argument.getType() << adviceOnInputs();
      body->addArgument(type, argument.getLoc());
    }
  target.setType(builder.getFunctionType(body->getArgumentTypes(), {}));
  target.setAllArgAttrs(leafAttributes(source.getArgumentTypes(), source.getArgAttrsAttr()));

  Lowered results = convertBody(source, target);
  if (!results)
    return failure();
  func::ReturnOp::create(builder, source.front().back().getLoc(), *results);
  // The casts of leaves are among these.
  ttir::eraseDeadOps(*body);

  target.setType(builder.getFunctionType(body->getArgumentTypes(), TypeRange(*results)));
  auto resultAttributes = leafAttributes(source.getResultTypes(), source.getResAttrsAttr());
  resultAttributes.resize(results->size(), builder.getDictionaryAttr({}));
  target.setAllResultAttrs(resultAttributes);
  return success();
}

LogicalResult Inliner::convertModule() {
  SmallVector<Operation *> sources(llvm::make_pointer_range(*module.getBody()));
  for (Operation *op : sources) {
    auto function = dyn_cast<func::FuncOp>(op);
    if (!function && !isDeclaration(op))
      return op->emitOpError("is not supported outside a function");
    if (function && function.isPublic() && failed(convertFunction(function)))
      return failure();
  }
  for (Operation *op : sources)
    op->erase();
  return success();
}

} // namespace tenon
