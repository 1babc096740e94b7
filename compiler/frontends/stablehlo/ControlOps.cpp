#include "compiler/frontends/stablehlo/ControlOps.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

ParseResult parseSharedTypes(OpAsmParser &parser, SmallVectorImpl<Type> &operands,
                             SmallVectorImpl<Type> &results) {
  ParseResult parsed = parser.parseTypeList(operands);
  results = operands;
  return parsed;
}

void printSharedTypes(OpAsmPrinter &printer, Operation *, TypeRange operands, TypeRange) {
  printer << operands;
}

ParseResult parseTupleType(OpAsmParser &parser, SmallVectorImpl<Type> &elements, Type &result) {
  TupleType tuple;
  if (parser.parseType(tuple))
    return failure();
  llvm::append_range(elements, tuple.getTypes());
  result = tuple;
  return success();
}

void printTupleType(OpAsmPrinter &printer, Operation *, TypeRange, Type result) {
  printer << result;
}

Type integerScalar(Operation *op, unsigned bits) {
  return tensorType({}, IntegerType::get(op->getContext(), bits));
}

bool checkBranches(Checker &c, Operation *op, StringRef noArguments, StringRef alike,
                   StringRef asResults) {
  return llvm::all_of(op->getRegions(), [&](Region &branch) {
    return c.require(noArguments, branch.getNumArguments() == 0, "a branch takes no arguments") &&
           c.signature(branch.getRegionNumber() == 0 ? asResults : alike, "each branch", branch, {},
                       op->getResultTypes());
  });
}

/// Once each `?` is known, what a region gives must have exactly the types that others expect.
Lowered inlineGiving(Lowering &b, Region &region, ValueRange arguments, TypeRange expected) {
  Lowered results = b.inlineRegion(region, arguments);
  if (results && !demandSameTypes(TypeRange(*results), expected))
    return b.error() << "needs shapes that are known before it runs, but has both (" << expected
                     << ") and (" << TypeRange(*results) << ")";
  return results;
}

Lowered lowerBranches(Lowering &b, Value index, ArrayRef<Region *> branches) {
  SmallVector<Type> types;
  return b.caseOf(index, branches.size(), [&](unsigned which) {
    if (which > 0)
      return b.orStop(inlineGiving(b, *branches[which], {}, types));
    Values first = b.orStop(b.inlineRegion(*branches[which], {}));
    llvm::append_range(types, TypeRange(first));
    return first;
  });
}

bool checkTokens(Checker &c, Operation *op) {
  return c.require("I1", llvm::all_of(op->getOperandTypes(), llvm::IsaPred<TokenType>),
                   "the inputs must be tokens") &&
         c.types("", "the result", op->getResultTypes(), TokenType::get(op->getContext()));
}

} // namespace

ParseResult WhileOp::parse(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::Argument> arguments;
  SmallVector<OpAsmParser::UnresolvedOperand> inits;
  if (parser.parseAssignmentList(arguments, inits) ||
      (!inits.empty() && parser.parseColonTypeList(state.types)) ||
      parser.resolveOperands(inits, state.types, parser.getNameLoc(), state.operands))
    return failure();
  for (auto [argument, type] : llvm::zip(arguments, state.types))
    argument.type = type;
  return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseKeyword("cond") || parser.parseRegion(*state.addRegion(), arguments) ||
                 parser.parseKeyword("do") || parser.parseRegion(*state.addRegion(), arguments));
}

void WhileOp::print(OpAsmPrinter &printer) {
  printer << '(';
  llvm::interleaveComma(llvm::zip(getBody().getArguments(), getInits()), printer, [&](auto pair) {
    printer << std::get<0>(pair) << " = " << std::get<1>(pair);
  });
  printer << ')';
  if (getNumOperands() > 0)
    printer << " : " << getOperandTypes();
  printer.printOptionalAttrDictWithKeyword((*this)->getAttrs());
  printer << " cond ";
  printer.printRegion(getCond(), /*printEntryBlockArgs=*/false);
  printer << " do ";
  printer.printRegion(getBody(), /*printEntryBlockArgs=*/false);
}

bool WhileOp::check(Checker &c) {
  TypeRange types(getOperands());
  return c.signature("C1", "cond", getCond(), types, integerScalar(*this, 1)) &&
         c.signature("C2", "the body", getBody(), types, types) &&
         c.types("C3", "the list of results", getResultTypes(), types);
}

Lowered WhileOp::lower(Lowering &b) {
  auto condition = [&](ValueRange state) { return b.orStop(b.inlineRegion(getCond(), state)); };
  auto body = [&](ValueRange state) {
    return b.orStop(inlineGiving(b, getBody(), state, state.getTypes()));
  };
  return b.whileLoop(leaves(getInits()), condition, body);
}

bool IfOp::check(Checker &c) {
  return c.types("I1", "pred", getPred().getType(), integerScalar(*this, 1)) &&
         checkBranches(c, *this, "C1", "C2", "C3");
}

Lowered IfOp::lower(Lowering &b) {
  return lowerBranches(b, b.cast(getPred(), b.builder.getI32Type()),
                       {&getFalseBranch(), &getTrueBranch()});
}

bool CaseOp::check(Checker &c) {
  return c.types("I1", "index", getIndex().getType(), integerScalar(*this, 32)) &&
         c.require("C1", !getBranches().empty(), "it needs at least one branch") &&
         checkBranches(c, *this, "C2", "C3", "C4");
}

Lowered CaseOp::lower(Lowering &b) {
  return lowerBranches(b, getIndex(), llvm::to_vector(llvm::make_pointer_range(getBranches())));
}

bool CompositeOp::check(Checker &c) {
  auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(*this, getDecompositionAttr());
  auto [space, rest] = getName().split('.');
  return c.require("C1", !space.empty() && !rest.empty(), "the name `", getName(),
                   "` must have a namespace") &&
         c.require("C2", static_cast<bool>(callee), "there is no function ",
                   getDecompositionAttr()) &&
         c.types("C3", "the list of inputs", getOperandTypes(), callee.getArgumentTypes()) &&
         c.types("C4", "the list of results", getResultTypes(), callee.getResultTypes());
}

Lowered CompositeOp::lower(Lowering &b) {
  // The op itself is faster and more accurate than its decomposition.
  if (!travelsWrapped(getName(), getContext()))
    return b.inlineCall(getDecomposition(), leaves(getInputs()));
  auto attributes = (*this)->getAttrOfType<DictionaryAttr>("composite_attributes");
  return b.lowerAs(getName(), getInputs(), getResultTypes(),
                   attributes ? attributes.getValue() : ArrayRef<NamedAttribute>());
}

bool OptimizationBarrierOp::check(Checker &c) {
  return c.types("C1", "the list of results", getResultTypes(), getOperandTypes());
}

Lowered OptimizationBarrierOp::lower(Lowering &) { return leaves(getInputs()); }

bool TupleOp::check(Checker &c) {
  return c.types("C1", "the result", getType(), TupleType::get(getContext(), getOperandTypes()));
}

Lowered TupleOp::lower(Lowering &) { return leaves(getVal()); }

bool GetTupleElementOp::check(Checker &c) {
  ArrayRef<Type> types = getOperand().getType().getTypes();
  return c.inRange("C1", "index", getIndexAttr().getInt(), types.size()) &&
         c.types("C2", "the result", getType(), types[getIndex()]);
}

Lowered GetTupleElementOp::lower(Lowering &) {
  ArrayRef<Type> types = getOperand().getType().getTypes();
  return ValueRange(leaves(getOperand()))
      .slice(leafTypes(types.take_front(getIndex())).size(), leafTypes(getType()).size());
}

bool AfterAllOp::check(Checker &c) { return checkTokens(c, *this); }
Lowered AfterAllOp::lower(Lowering &) { return Values(); }

bool CreateTokenOp::check(Checker &c) { return checkTokens(c, *this); }
Lowered CreateTokenOp::lower(Lowering &) { return Values(); }

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/ControlOps.inc"
