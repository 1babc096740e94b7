#include "compiler/driver/JoinEntries.h"

#include "compiler/driver/Entry.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/support/Constants.h"

using namespace mlir;

namespace tenon {
namespace {

/// An argument or a result.
struct Port {
  Value value;
  DictionaryAttr attributes;
};

DictionaryAttr qualify(DictionaryAttr attributes, func::FuncOp function, const Twine &defaultName) {
  NamedAttrList qualified(attributes);
  auto own = dyn_cast_if_present<StringAttr>(qualified.get(program::nameAttr));
  std::string name = function.getName().str() + '.' + (own ? own.str() : defaultName.str());
  qualified.set(program::nameAttr, StringAttr::get(function.getContext(), name));
  qualified.erase(program::positionAttr);
  return qualified.getDictionary(function.getContext());
}

func::FuncOp join(ModuleOp module, MutableArrayRef<func::FuncOp> functions) {
  SmallVector<Port> arguments, results, variables, nextValues;
  for (func::FuncOp function : functions) {
    size_t earlierVariables = variables.size();
    for (auto [index, argument] : llvm::enumerate(function.getArguments())) {
      DictionaryAttr attributes =
          qualify(function.getArgAttrDict(index), function, "arg" + Twine(index));
      (attributes.contains(variableAttr) ? variables : arguments).push_back({argument, attributes});
    }
    size_t ownVariables = variables.size() - earlierVariables;
    for (auto [index, result] : llvm::enumerate(function.front().back().getOperands())) {
      DictionaryAttr attributes =
          qualify(function.getResultAttrDict(index), function, "result" + Twine(index));
      bool isNextValue = index + ownVariables >= function.getNumResults();
      (isNextValue ? nextValues : results).push_back({result, attributes});
    }
  }
  // Variables come last.
  arguments.append(variables);
  results.append(nextValues);

  auto builder = OpBuilder::atBlockEnd(module.getBody());
  auto valuesOf = [](ArrayRef<Port> ports) {
    return llvm::map_to_vector(ports, std::mem_fn(&Port::value));
  };
  auto attributesOf = [](ArrayRef<Port> ports) {
    return llvm::map_to_vector(ports, std::mem_fn(&Port::attributes));
  };
  FunctionType type =
      builder.getFunctionType(TypeRange(valuesOf(arguments)), TypeRange(valuesOf(results)));
  auto joined = func::FuncOp::create(builder, module.getLoc(), "main", type);
  joined.setAllArgAttrs(attributesOf(arguments));
  joined.setAllResultAttrs(attributesOf(results));
  Block *body = joined.addEntryBlock();
  for (func::FuncOp function : functions) {
    function.front().back().erase();
    body->getOperations().splice(body->end(), function.front().getOperations());
  }
  builder.setInsertionPointToEnd(body);
  func::ReturnOp::create(builder, module.getLoc(), valuesOf(results));
  for (auto [port, argument] : llvm::zip(arguments, body->getArguments()))
    port.value.replaceAllUsesWith(argument);
  for (func::FuncOp function : functions)
    function.erase();
  return joined;
}

} // namespace

func::FuncOp findOrJoinEntries(ModuleOp module) {
  auto functions = llvm::filter_to_vector(
      module.getOps<func::FuncOp>(), [](func::FuncOp function) { return function.isPublic(); });
  auto canJoin = [](func::FuncOp function) {
    return function.getBody().hasOneBlock() && isa<func::ReturnOp>(function.front().back());
  };
  if (functions.size() < 2 || module.lookupSymbol("main") || !llvm::all_of(functions, canJoin))
    return findEntry(module, "");
  return join(module, functions);
}

} // namespace tenon
