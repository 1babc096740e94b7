#include "compiler/frontends/stablehlo/JaxExport.h"

#include "compiler/frontends/stablehlo/jax_export_generated.h"
#include "compiler/support/Types.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

using namespace mlir;

namespace tenon {
namespace {

/// By JAX's number for the dtype. A random key is stored as several words.
constexpr auto dtypes = [] {
  using enum ElementType;
  struct DType {
    ElementType element;
    int64_t words = 0;
  };
  return std::to_array<DType>({{Bool},
                               {I8},
                               {I16},
                               {I32},
                               {I64},
                               {U8},
                               {U16},
                               {U32},
                               {U64},
                               {F16},
                               {F32},
                               {F64},
                               {C64},
                               {C128},
                               {BF16},
                               {I4},
                               {U4},
                               {F8E4M3B11FNUZ},
                               {F8E4M3FN},
                               {F8E4M3FNUZ},
                               {F8E5M2},
                               {F8E5M2FNUZ},
                               /*float0*/ {Bool},
                               {F8E4M3},
                               {F8E3M4},
                               {F8E8M0FNU},
                               {F4E2M1FN},
                               /*threefry*/ {U32, 2},
                               /*rbg*/ {U32, 4},
                               /*unsafe_rbg*/ {U32, 4}});
}();

/// Null for a type that is absent or unknown.
Type toTensorType(const jax::ArrayType *type, MLIRContext *context) {
  if (!type || !type->shape() || type->dtype() >= dtypes.size())
    return {};
  Dims shape;
  for (const flatbuffers::String *text : *type->shape())
    if (StringRef(text->string_view()).getAsInteger(10, shape.emplace_back()) || shape.back() < 0)
      shape.back() = ShapedType::kDynamic;
  auto [element, words] = dtypes[type->dtype()];
  if (words > 0)
    shape.push_back(words);
  return RankedTensorType::get(shape, toMlirType(element, context));
}

std::vector<const jax::ArrayType *> argumentTypes(const jax::Exported &exported) {
  std::vector<const jax::ArrayType *> types;
  if (exported.argument_types() && exported.types())
    for (uint32_t index : *exported.argument_types())
      types.push_back(index < exported.types()->size() ? exported.types()->Get(index) : nullptr);
  else if (exported.arguments())
    types.assign(exported.arguments()->begin(), exported.arguments()->end());
  return types;
}

/// A module for several platforms takes the position of one of them first.
LogicalResult choosePlatform(func::FuncOp main, const jax::Exported &exported) {
  const auto &platforms = *exported.platforms();
  if (platforms.size() < 2)
    return success();
  auto type =
      main.getNumArguments() > 0 ? dyn_cast<RankedTensorType>(main.getArgumentTypes()[0]) : nullptr;
  if (!type || type.getRank() != 0 || !isa<IntegerType>(type.getElementType()))
    return main.emitOpError("lacks the argument that chooses among its platforms");
  uint64_t chosen = 0;
  for (uint32_t index : llvm::seq(platforms.size()))
    if (platforms.Get(index)->string_view() == "cpu")
      chosen = index;
  auto builder = OpBuilder::atBlockBegin(&main.front());
  Attribute position = builder.getIntegerAttr(type.getElementType(), chosen);
  Operation *constant =
      builder.create(main.getLoc(), builder.getStringAttr("stablehlo.constant"), {}, Type(type),
                     NamedAttribute("value", DenseElementsAttr::get(type, position)));
  main.getArgument(0).replaceAllUsesWith(constant->getResult(0));
  return main.eraseArgument(0);
}

} // namespace

std::optional<JaxExport> JaxExport::from(StringRef bytes) {
  if (bytes.size() >= FLATBUFFERS_MAX_BUFFER_SIZE)
    return std::nullopt;
  flatbuffers::Verifier verifier(bytes.bytes_begin(), bytes.size());
  if (!jax::VerifyExportedBuffer(verifier))
    return std::nullopt;
  return JaxExport(jax::GetExported(bytes.data()));
}

StringRef JaxExport::bytecode() const {
  return {reinterpret_cast<const char *>(exported->bytecode()->data()),
          exported->bytecode()->size()};
}

LogicalResult JaxExport::restoreArguments(ModuleOp module) const {
  auto main = module.lookupSymbol<func::FuncOp>("main");
  if (!main || main.isExternal())
    return emitError(module.getLoc(), "the exported module has no `main`");
  if (failed(choosePlatform(main, *exported)))
    return failure();

  DenseSet<size_t> kept(exported->kept_arguments()->begin(), exported->kept_arguments()->end());
  // Tokens for ordered effects come before the Python function's arguments.
  size_t tokens = main.getNumArguments() - std::min<size_t>(kept.size(), main.getNumArguments());
  for (auto [index, recorded] : llvm::enumerate(argumentTypes(*exported))) {
    if (kept.contains(index))
      continue;
    Type type = toTensorType(recorded, module.getContext());
    if (!type || tokens + index > main.getNumArguments() ||
        failed(main.insertArgument(tokens + index, type, nullptr, main.getLoc())))
      return emitError(module.getLoc(), "the export does not describe its argument ") << index;
  }
  return success();
}

} // namespace tenon
