// Constants, control flow and variables. Every region takes and yields all variables too;
// canonicalization drops those that a loop leaves alone.
#include "compiler/frontends/tosa/Converter.h"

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

/// `arguments`, and what this gives, end with the variables.
Lowered inlineGraph(Converter &b, Region &graph, ValueRange arguments) {
  Values own = takeVariables(b, arguments);
  // A branch may use the values from above instead.
  if (graph.getNumArguments() == 0)
    own.clear();
  if (!b.fits(graph.getArgumentTypes(), own))
    return b.error() << "passes (" << TypeRange(own) << ") where (" << graph.getArgumentTypes()
                     << ") is declared";
  Lowered results = b.inlineRegion(graph, own);
  if (!results)
    return std::nullopt;
  return withVariables(b, *results);
}

Lowered lowerIf(Converter &b, IfOp op) {
  if (b.errorIf(!demandEqual(sizeOf(b[op.getCondition()]), 1),
                "the condition does not have one element"))
    return std::nullopt;
  Values arguments = withVariables(b, leaves(op.getInputList()));
  SmallVector<Type> types[2];
  Value index = b.single(op.getCondition()).to(b.builder.getI32Type());
  Values results = b.caseOf(index, 2, [&](unsigned isTrue) {
    Region &branch = isTrue ? op.getThenGraph() : op.getElseGraph();
    Values yielded = b.orStop(inlineGraph(b, branch, arguments));
    llvm::append_range(types[isTrue], TypeRange(yielded));
    return yielded;
  });
  if (b.hasStopped() ||
      b.errorIf(!demandSameTypes(types[0], types[1]), "the branches give different types"))
    return std::nullopt;
  return takeVariables(b, results);
}

/// Runs a loop's condition on `state`. Gives its verdict and then the state, in which it may have
/// written to variables.
Lowered testCondition(Converter &b, WhileOp op, ValueRange state) {
  Lowered yielded = inlineGraph(b, op.getCondGraph(), state);
  if (!yielded)
    return std::nullopt;
  Values verdict = takeVariables(b, *yielded);
  if (b.errorIf(verdict.size() != 1 || sizeOf(verdict[0]) != 1,
                "cond_graph does not give one element"))
    return std::nullopt;
  Values carried{b.reshape(verdict[0], {})};
  llvm::append_range(carried, state.drop_back(b.variables.size()));
  return withVariables(b, carried);
}

Lowered runRound(Converter &b, WhileOp op, ValueRange state) {
  Lowered next = inlineGraph(b, op.getBodyGraph(), state);
  if (!next || b.errorIf(!demandSameTypes(TypeRange(*next), TypeRange(state)),
                         "body_graph changes the types of its inputs"))
    return std::nullopt;
  return testCondition(b, op, *next);
}

/// The condition's writes to variables cannot leave a TTIR loop's condition. So it runs before the
/// loop and after each round, and its verdict is carried.
Lowered lowerWhile(Converter &b, WhileOp op) {
  Lowered first = testCondition(b, op, withVariables(b, leaves(op.getInputList())));
  if (!first)
    return std::nullopt;
  auto verdict = [](ValueRange carried) { return Values{carried.front()}; };
  auto round = [&](ValueRange carried) { return b.orStop(runRound(b, op, carried.drop_front())); };
  Values results = b.whileLoop(*first, verdict, round);
  if (b.hasStopped())
    return std::nullopt;
  return takeVariables(b, ValueRange(results).drop_front());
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
  if (!old || !demandSameTypes(value.getType(), old.getType()))
    return b.error() << "names no variable of type " << value.getType();
  b.variables[op.getName()] = value;
  return Values();
}

} // namespace

void addControlRules(Rules &rules) {
  rules.add(lowerIf, lowerWhile, lowerConst, lowerIdentity, lowerRead, lowerWrite);
}

} // namespace tenon::tosa
