// Constants, calls, control flow and variables. Every region takes and yields all variables too;
// canonicalization drops those that a loop leaves alone.
#include "compiler/frontends/tosa/Converter.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tenon::tosa {
namespace {

using Values = Converter::Values;

Values withVariables(Converter &b, Values values) {
  llvm::append_range(values, b.variables.values());
  return values;
}

/// The inverse of `withVariables`.
Values takeVariables(Converter &b, ValueRange values) {
  for (auto [variable, value] : llvm::zip(b.variables, values.take_back(b.variables.size())))
    variable.second = value;
  return values.drop_back(b.variables.size());
}

/// Runs regions from inside the body of a TTIR op, which cannot fail.
struct Regions {
  Values run(Region &region, ValueRange arguments) {
    Values own = takeVariables(b, arguments);
    // A branch may use the values from above instead.
    Lowered results =
        failed ? std::nullopt : b.run(region.front(), region.getNumArguments() ? own : Values());
    failed |= !results;
    return withVariables(b, results.value_or(Values()));
  }

  Converter &b;
  bool failed = false;
};

Lowered lowerIf(Converter &b, IfOp op) {
  if (b.errorIf(sizeOf(b[op.getCondition()]) != 1, "the condition does not have one element"))
    return std::nullopt;
  Values arguments = withVariables(b, b.all(op.getInputList()));
  Regions regions{b};
  SmallVector<Type> types[2];
  Value index = b.single(op.getCondition()).to(b.builder.getI32Type());
  Values results = b.caseOf(index, 2, [&](unsigned isTrue) {
    Values yielded = regions.run(isTrue ? op.getThenGraph() : op.getElseGraph(), arguments);
    llvm::append_range(types[isTrue], TypeRange(yielded));
    return yielded;
  });
  if (regions.failed || b.errorIf(types[0] != types[1], "the branches give different types"))
    return std::nullopt;
  return takeVariables(b, results);
}

Lowered lowerWhile(Converter &b, WhileOp op) {
  // The condition's writes to variables cannot leave a TTIR loop's condition. So it runs before
  // the loop and after each round, and its verdict is carried.
  Regions regions{b};
  Region again;
  IRMapping mapping;
  op.getCondGraph().cloneInto(&again, mapping);
  auto test = [&](Region &condition, Values values) {
    Values yielded = regions.run(condition, values);
    Values verdict = takeVariables(b, yielded);
    regions.failed = regions.failed || b.errorIf(verdict.size() != 1 || sizeOf(verdict[0]) != 1,
                                                 "cond_graph does not give one element");
    if (regions.failed)
      return values;
    values.pop_back_n(b.variables.size());
    values.insert(values.begin(), b.reshape(verdict[0], {}));
    return withVariables(b, values);
  };

  Values inits = withVariables(b, b.all(op.getInputList()));
  Values first = test(op.getCondGraph(), inits);
  if (regions.failed)
    return std::nullopt;
  op.getCondGraph().takeBody(again);
  Values results = b.whileLoop(
      first, [](ValueRange values) { return Values{values.front()}; },
      [&](ValueRange values) {
        Values next = regions.run(op.getBodyGraph(), values.drop_front());
        regions.failed = regions.failed || b.errorIf(TypeRange(next) != TypeRange(inits),
                                                     "body_graph changes the types of its inputs");
        return regions.failed ? next : test(op.getCondGraph(), next);
      });
  if (regions.failed)
    return std::nullopt;
  return takeVariables(b, ValueRange(results).drop_front());
}

Lowered lowerCall(Converter &b, func::CallOp op) {
  if (!llvm::all_of(op.getOperandTypes(), llvm::IsaPred<TensorType>))
    return b.error() << "can pass only tensors";
  return b.call(op.getCallee(), b.all(op.getOperands()));
}

Lowered lowerConst(Converter &b, ConstOp op) {
  ElementsAttr value = b.storedValue(op.getValues(), b.stored(op));
  return value ? Lowered(b.constant(value)) : std::nullopt;
}

Lowered lowerIdentity(Converter &b, IdentityOp op) { return b[op.getInput1()]; }

Lowered lowerRead(Converter &b, VariableReadOp op) {
  if (!b.variables.contains(op.getName()))
    return b.error() << "names no variable of the module";
  return b.variables[op.getName()];
}

Lowered lowerWrite(Converter &b, VariableWriteOp op) {
  Value value = b[op.getInput1()], old = b.variables.lookup(op.getName());
  if (!old || old.getType() != value.getType())
    return b.error() << "names no variable of type " << value.getType();
  b.variables[op.getName()] = value;
  return Values();
}

} // namespace

void addControlRules(Rules &rules) {
  rules.add(lowerIf, lowerWhile, lowerCall, lowerConst, lowerIdentity, lowerRead, lowerWrite);
}

} // namespace tenon::tosa
