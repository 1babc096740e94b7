#include "compiler/frontends/ttmlir/Import.h"

#include "compiler/frontends/ttmlir/Calls.h"
#include "compiler/frontends/ttmlir/Mesh.h"
#include "compiler/frontends/ttmlir/Open.h"
#include "compiler/support/OpaqueAttribute.h"
#include "compiler/support/Pass.h"
#include "compiler/support/Places.h"
#include "compiler/support/sizes/Symbols.h"
#include "format/Collectives.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/Verifier.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;

namespace tenon::ttmlir {
namespace {

/// Wraps the program for a device.
struct DeviceModuleOp : Op<DeviceModuleOp, OpTrait::OneRegion, OpTrait::ZeroResults,
                           OpTrait::ZeroOperands, OpTrait::NoTerminator, OpTrait::SingleBlock> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(DeviceModuleOp)
  using Op::Op;
  static StringRef getOperationName() { return "ttcore.device_module"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
  static ParseResult parse(OpAsmParser &parser, OperationState &state) {
    return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                   parser.parseRegion(*state.addRegion()));
  }
  void print(OpAsmPrinter &printer) { printer.printRegion(getRegion()); }
};

struct TTCoreDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(TTCoreDialect)
  static StringRef getDialectNamespace() { return "ttcore"; }

  explicit TTCoreDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<TTCoreDialect>()) {
    addOperations<DeviceModuleOp>();
    // For `ttcore.composite`.
    allowUnknownOperations();
  }
  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    return keepAsText(*this, parser);
  }
};

void unwrap(ModuleOp module) {
  for (auto wrapper : llvm::to_vector(module.getOps<DeviceModuleOp>())) {
    if (wrapper->getNumRegions() != 1 || !wrapper.getRegion().hasOneBlock())
      continue;
    auto inner = dyn_cast_if_present<ModuleOp>(
        llvm::hasSingleElement(*wrapper.getBody()) ? &wrapper.getBody()->front() : nullptr);
    if (!inner || inner->getNumRegions() != 1 || !inner.getRegion().hasOneBlock())
      continue;
    if (Attribute meshes = inner->getAttr(meshesAttr))
      module->setAttr(meshesAttr, meshes);
    module.getBody()->getOperations().splice(wrapper->getIterator(),
                                             inner.getBody()->getOperations());
    wrapper.erase();
  }
}

/// Null if the op has none.
Rule ruleFor(Operation *op) {
  static const auto byName = [] {
    llvm::StringMap<Rule> rules;
    for (auto family : {elementwiseRules, movementRules, reductionRules, normalizationRules,
                        convolutionRules, poolingRules, attentionRules, cacheRules, collectiveRules,
                        quantizationRules, randomRules, trainingRules, expertRules})
      for (const auto &[names, rule] : family())
        for (StringRef name : llvm::split(names, ' '))
          rules[name] = rule;
    return rules;
  }();
  auto found = byName.find(op->getName().stripDialect());
  if (found != byName.end())
    return found->second;
  return isa<ElementwiseOp>(op) ? mixedElementwise : nullptr;
}

bool isValid(Operation *op) {
  ScopedDiagnosticHandler silence(op->getContext(), [](Diagnostic &) {});
  return op->isRegistered() && succeeded(verify(op, /*verifyRecursively=*/false));
}

/// A cache update has no result, and the ops after it see its first operand changed.
void replace(Operation *op, ArrayRef<Tensor> results) {
  if (op->getNumResults() == 0 && op->getName().stripDialect().ends_with("_cache")) {
    Value cache = op->getOperand(0);
    need(cache.getParentBlock() == op->getBlock(), "a cache from its own block");
    cache.replaceUsesWithIf(results[0], [&](OpOperand &use) {
      Operation *user = op->getBlock()->findAncestorOpInBlock(*use.getOwner());
      return user && op->isBeforeInBlock(user);
    });
  } else {
    need(op->getNumResults() == results.size(), results.size(), " results");
    for (auto [declared, built] : llvm::zip(op->getResults(), results)) {
      need(shapeOf(declared) == built.shape(), "a result of shape ", built.shape());
      declared.replaceAllUsesWith(built.to(elementOf(declared)));
    }
  }
  op->erase();
}

constexpr StringLiteral flattenedAttr = "flattened_compat_info";

/// An op on windows may take and give its images as [1, 1, pixels, channels].
Results applyToFlatImages(Rule rule, Operation *op, ttir::Builder &b) {
  Source flat(op, b);
  auto info = dyn_cast<OpaqueAttr>(flat.attribute(flattenedAttr));
  Shape shape;
  for (StringRef name : {"batch_size", "input_height", "input_width"}) {
    // As in `flattened_compat batch_size = 1, input_height = 8, input_width = 8`.
    StringRef digits = info ? info.getAttrData().split(name).second.ltrim(" =") : "";
    uint16_t size = 0;
    need(!digits.consumeInteger(10, size), "a `", name, "` in `", flattenedAttr, "`");
    shape.push_back(size);
  }
  shape.push_back(flat.operand(0).size(-1));
  op->setOperand(0, flat.operand(0).reshape(shape));

  // Rules take a result with a `?` to be whatever they give.
  SmallVector<Type> declared(op->getResultTypes());
  for (Value result : op->getResults())
    result.setType(typeOf(result).clone(Dims(4, ShapedType::kDynamic)));
  llvm::scope_exit restore([&] {
    for (auto [result, type] : llvm::zip(op->getResults(), declared))
      result.setType(type);
  });
  Results images = rule(Source(op, b));
  for (Tensor &image : images)
    image = image.reshape({1, 1, image.shape().drop_back().product(), image.size(-1)});
  return images;
}

LogicalResult importOp(Operation *op) {
  Rule rule = ruleFor(op);
  if (!rule && !op->isRegistered())
    return op->emitOpError("is not supported");
  bool canWait = op->getNumRegions() == 0 && op->getNumResults() > 0 &&
                 !llvm::is_contained(op->getUsers(), op);
  if (canWait && isOpen(op)) {
    setAside(op);
    return success();
  }
  // Tenon's own ops stay as they are, unless they use a freedom that only tt-mlir's have.
  bool isFlattened = bool(attributesOf(op).get(flattenedAttr));
  if (!rule || (isValid(op) && !isFlattened))
    return success();
  try {
    need(llvm::all_of(op->getOperandTypes(), ttir::isStorableTensor) &&
             llvm::all_of(op->getResultTypes(), ttir::isStorableTensor) && op->getNumRegions() == 0,
         "tensors of static shape and a supported element type");
    need(!llvm::is_contained(op->getUsers(), op), "operands other than its own results");
    OpBuilder builder(op);
    ttir::Builder b(builder, op->getLoc(), promoteTypes);
    replace(op, isFlattened ? applyToFlatImages(rule, op, b) : rule(Source(op, b)));
    return success();
  } catch (const ttir::ArgumentError &error) {
    // The verifier has the better message for one of Tenon's own.
    auto conv = dyn_cast<ttir::Conv2dOp>(op);
    if (op->isRegistered() && !isFlattened && (!conv || conv.isChannelsLast()))
      return verify(op, /*verifyRecursively=*/false);
    return op->emitOpError(error.what());
  }
}

ttir::Lowered build(ttir::Builder &b, Operation *op) {
  auto isSupported = [](Type type) {
    return isa<RankedTensorType>(type) && toElementType(getElementTypeOrSelf(type));
  };
  need(llvm::all_of(op->getOperandTypes(), isSupported) &&
           llvm::all_of(op->getResultTypes(), isSupported),
       "ranked tensors of a supported element type");
  Source source(op, b);
  Value declared = op->getResult(0);
  if (std::optional<Shape> shape = inferShape(source))
    declared.setType(tensorType(*shape, elementOf(declared)));
  if (isValid(op))
    return ValueRange(b.builder.clone(*op)->getResults());

  Rule rule = ruleFor(op);
  if (!rule && !isOpen(op)) {
    std::ignore = verify(op, /*verifyRecursively=*/false);
    return std::nullopt;
  }
  need(rule != nullptr, "a result without `?` dimensions");
  Results built = rule(source);
  need(op->getNumResults() == built.size(), built.size(), " results");
  ttir::Builder::Values results;
  for (auto [result, tensor] : llvm::zip(op->getResults(), built))
    results.push_back(tensor.to(elementOf(result)));
  return results;
}

} // namespace

std::optional<ttir::Lowered> importOpen(Operation *aside) {
  Operation *op = restore(aside);
  if (!op)
    return std::nullopt;
  // Constraints name the op as the model does.
  llvm::SaveAndRestore<std::function<std::string()>> subject(Symbols::of(op->getContext()).subject,
                                                             [op] { return describeOp(op); });
  OpBuilder builder(op);
  ttir::Builder b(builder, op->getLoc(), promoteTypes);
  ttir::Lowered results = ttir::tryBuild(op, [&] { return build(b, op); });
  op->erase();
  return results;
}

void registerDialects(DialectRegistry &registry) { registry.insert<TTCoreDialect>(); }

LogicalResult import(ModuleOp module) {
  if (module->getNumRegions() != 1 || !module.getRegion().hasOneBlock())
    return success();
  unwrap(module);
  if (int64_t devices = llvm::product_of(statedMesh(module)); devices > 1)
    module->setAttr(ranksAttr, Builder(module).getI64IntegerAttr(devices));
  if (failed(replaceCallsByOps(module)))
    return failure();
  storeQuantizedTypes(module);
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    bool isOwnScalarOp = op->isRegistered() && ttir::inScalarBody(op);
    if (op->getName().getDialectNamespace() == "ttir" && !isOwnScalarOp)
      ops.push_back(op);
  });
  return success(llvm::all_of(ops, [](Operation *op) { return succeeded(importOp(op)); }));
}

std::unique_ptr<Pass> createImportPass() {
  return modulePass<ttir::TTIRDialect>("ttir-import", "Rewrite tt-mlir's TTIR as Tenon's", import);
}

} // namespace tenon::ttmlir
