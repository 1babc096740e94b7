#include "compiler/frontends/Signature.h"

using namespace mlir;

namespace tenon {
namespace {

Attribute firstOf(DictionaryAttr attributes, std::initializer_list<StringRef> keys) {
  for (StringRef key : keys)
    if (Attribute found = attributes ? attributes.get(key) : nullptr)
      return found;
  return nullptr;
}

/// With symbolic shapes, jax.export wraps the function in a `main` whose arguments have no names.
StringAttr nameOf(BlockArgument argument) {
  auto named = dyn_cast<NameLoc>(argument.getLoc());
  for (OpOperand &use : argument.getUses()) {
    auto call = dyn_cast<func::CallOp>(use.getOwner());
    if (named || !call || call.getCallee() != "_wrapped_jax_export_main")
      continue;
    auto callee = SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(call, call.getCalleeAttr());
    if (!callee.isExternal())
      named = dyn_cast<NameLoc>(callee.getArgument(use.getOperandNumber()).getLoc());
  }
  return named ? named.getName() : nullptr;
}

} // namespace

Attribute argumentName(func::FuncOp function, unsigned index) {
  if (Attribute name = firstOf(function.getArgAttrDict(index), {"jax.arg_info", "ttir.name"}))
    return name;
  return nameOf(function.getArgument(index));
}

Attribute resultName(func::FuncOp function, unsigned index) {
  return firstOf(function.getResultAttrDict(index), {"jax.result_info", "ttir.name"});
}

bool isDonor(func::FuncOp function, unsigned index) {
  Attribute mark =
      firstOf(function.getArgAttrDict(index), {"tf.aliasing_output", "jax.buffer_donor"});
  return mark && mark != BoolAttr::get(mark.getContext(), false);
}

} // namespace tenon
