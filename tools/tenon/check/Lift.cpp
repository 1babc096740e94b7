#include "compiler/driver/Entry.h"
#include "compiler/support/Constants.h"
#include "compiler/support/Types.h"
#include "tools/tenon/check/Expectation.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

namespace tenon::cli {
namespace {

struct Kind {
  StringRef name; // Of an op, without `_const`; or of a custom call, after an `@`.
  Expectation::Rule rule;
  double tolerance = 0;
  uint64_t mostUlps = 0;
};

constexpr Kind kinds[] = {
    {"check.expect_eq", Expectation::Equal},
    {"check.expect_almost_eq", Expectation::WithinTolerance, 1e-4},
    {"check.expect_close", Expectation::WithinUlps, 0, 1},
    {"@check.expect_eq", Expectation::Equal},
    {"@check.expect_almost_eq", Expectation::WithinTolerance, 1e-3},
    {"@check.eq", Expectation::WithinTolerance, 1e-4},
    {"@check.expect_close", Expectation::WithinUlps, 0, 3},
};

base::Tensor toTensor(ElementsAttr value) {
  ArrayRef<int64_t> shape = value.getShapedType().getShape();
  auto tensor = base::Tensor::allocate(
      {*toElementType(value.getElementType()), {shape.begin(), shape.end()}});
  size_t bytes = info(tensor.type.element).bytes();
  for (int64_t i = 0; i < value.getNumElements(); ++i)
    std::memcpy(tensor.data() + i * bytes, elementBits(value, i).getRawData(), bytes);
  return tensor;
}

std::optional<Expectation> expectationOf(Operation *op) {
  auto target = op->getAttrOfType<StringAttr>("call_target_name");
  std::string name = target ? "@" + target.str() : op->getName().getStringRef().str();
  StringRef stem = name;
  stem.consume_back("_const");
  const Kind *kind = std::ranges::find(kinds, stem, &Kind::name);
  if (kind == std::end(kinds))
    return std::nullopt;

  Expectation expectation{name, kind->rule, kind->tolerance, 0, kind->mostUlps, {}};
  if (auto place = op->getLoc()->findInstanceOf<FileLineColLoc>())
    expectation.subject = base::join("line ", place.getLine(), ": ", name);
  if (auto tolerance = op->getAttrOfType<FloatAttr>("tolerance"))
    expectation.tolerance = tolerance.getValueAsDouble();
  if (auto ulps = op->getAttrOfType<IntegerAttr>("min_ulp_difference"))
    expectation.fewestUlps = ulps.getValue().getZExtValue();
  if (auto ulps = op->getAttrOfType<IntegerAttr>("max_ulp_difference"))
    expectation.mostUlps = ulps.getValue().getZExtValue();
  if (auto value = op->getAttrOfType<ElementsAttr>("value");
      value && toElementType(value.getElementType()))
    expectation.constant = toTensor(value);
  return expectation;
}

class Lifter {
public:
  /// Gives `function` a result for each value that it, or a function that it calls, checks.
  const std::vector<Expectation> &lift(func::FuncOp function) {
    auto [entry, isNew] = lifted.try_emplace(function);
    if (!isNew || function.isExternal())
      return entry->second;
    std::vector<Expectation> expectations;
    SmallVector<Value> values;
    function.walk([&](Operation *op) {
      size_t before = expectations.size();
      if (auto call = dyn_cast<func::CallOp>(op))
        op = liftCall(call, expectations, values);
      else if (std::optional<Expectation> expectation = expectationOf(op))
        liftCheck(op, expectations.emplace_back(*expectation), values);
      if (expectations.size() > before && op->getParentOp() != function)
        fail(op, "cannot be checked inside a region");
    });
    function.front().getTerminator()->insertOperands(0, values);
    SmallVector<unsigned> positions(values.size(), 0);
    failed |= function.insertResults(positions, ValueRange(values).getTypes(), {}).failed();
    return entry->second = std::move(expectations);
  }

  bool failed = false;
  SmallVector<Operation *> replaced;

private:
  Operation *liftCall(func::CallOp call, std::vector<Expectation> &expectations,
                      SmallVector<Value> &values) {
    auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
    const std::vector<Expectation> &inner = lift(callee);
    if (inner.empty())
      return call;
    OpBuilder builder(call);
    auto wider = func::CallOp::create(builder, call.getLoc(), callee, call.getOperands());
    call.replaceAllUsesWith(wider.getResults().take_back(call.getNumResults()));
    llvm::append_range(values, wider.getResults().drop_back(call.getNumResults()));
    llvm::append_range(expectations, inner);
    replaced.push_back(call);
    return wider;
  }

  void liftCheck(Operation *op, const Expectation &expectation, SmallVector<Value> &values) {
    if (op->getNumOperands() != (expectation.constant ? 1 : 2) ||
        !llvm::all_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
      return fail(op, "must compare two tensors");
    llvm::append_range(values, op->getOperands());
    // A custom call may return its verdict. If that is false, the file fails anyway.
    for (Value result : op->getResults()) {
      OpBuilder builder(op);
      auto type = RankedTensorType::get({}, builder.getI1Type());
      if (result.getType() != type)
        return fail(op, "may return only a tensor<i1>");
      OperationState state(op->getLoc(), "stablehlo.constant", {}, type,
                           {{"value", DenseElementsAttr::get(type, true)}});
      result.replaceAllUsesWith(builder.create(state)->getResult(0));
    }
    replaced.push_back(op);
  }

  void fail(Operation *op, const char *message) {
    op->emitOpError(message);
    failed = true;
  }

  std::map<Operation *, std::vector<Expectation>> lifted;
};

} // namespace

std::optional<std::vector<Expectation>> liftChecks(ModuleOp module, const std::string &entry) {
  func::FuncOp function = findEntry(module, entry);
  if (!function)
    return std::nullopt;
  Lifter lifter;
  for (auto each : module.getOps<func::FuncOp>())
    lifter.lift(each);
  if (lifter.failed)
    return std::nullopt;
  for (Operation *op : lifter.replaced)
    op->erase();
  return lifter.lift(function);
}

} // namespace tenon::cli
