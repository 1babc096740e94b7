#include "compiler/driver/OpenShapes.h"

#include "compiler/driver/Entry.h"
#include "compiler/support/Types.h"
#include "compiler/support/sizes/Symbols.h"

using namespace mlir;

namespace tenon {
namespace {

/// A guess at what a dimension is, from where it stands. Only speed depends on it.
int64_t typicalSize(RankedTensorType type, int64_t dim) {
  constexpr int64_t elements = 4096, rows = 64, batch = 2, length = 128, imageSide = 224;
  if (type.getRank() == 1)
    return elements;
  if (dim > 0)
    return type.getRank() < 4 ? length : imageSide;
  return type.getRank() == 2 && !type.isDynamicDim(1) ? rows : batch;
}

/// Calls `visit` with each argument that is a ranked tensor, and the N of its `argN`.
void forEachTensor(func::FuncOp entry, function_ref<void(BlockArgument, int64_t)> visit) {
  int64_t position = 0;
  for (BlockArgument argument : entry.getArguments()) {
    if (isa<RankedTensorType>(argument.getType()))
      visit(argument, position);
    position += tensorCount(argument.getType());
  }
}

} // namespace

void addSymbols(func::FuncOp entry) {
  Symbols &symbols = Symbols::of(entry.getContext());
  forEachTensor(entry, [&](BlockArgument argument, int64_t position) {
    RankedTensorType type = typeOf(argument);
    for (int64_t dim : llvm::seq(type.getRank())) {
      if (!type.isDynamicDim(dim))
        continue;
      Atom &symbol =
          symbols.addSymbol(base::join("arg", position, '_', dim), typicalSize(type, dim));
      symbols.openDimensions.push_back({&symbol, position, dim});
    }
  });
}

void applySymbols(func::FuncOp entry) {
  Symbols &symbols = Symbols::of(entry.getContext());
  ArrayRef<OpenDimension> rest = symbols.openDimensions;
  forEachTensor(entry, [&](BlockArgument argument, int64_t position) {
    Shape shape = shapeOf(argument);
    for (; !rest.empty() && rest.front().argument == position; rest = rest.drop_front())
      shape[rest.front().dim] = symbols.resolve(rest.front().symbol->asSize());
    argument.setType(tensorType(shape, elementOf(argument)));
  });
  entry.setType(FunctionType::get(entry.getContext(), entry.front().getArgumentTypes(),
                                  entry.getResultTypes()));
  if (!symbols.openDimensions.empty())
    entry->getParentOp()->setAttr(SymbolsAttr::name, SymbolsAttr::get(entry.getContext()));
}

} // namespace tenon
