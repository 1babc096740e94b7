#include "compiler/frontends/aten/Frontend.h"

#include "compiler/frontends/Inliner.h"
#include "compiler/frontends/aten/Rule.h"
#include "compiler/frontends/aten/Rules.h"
#include "compiler/support/Pass.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::aten {
namespace {

/// It defines no ops: PyTorch's schemas do, and each rule checks the arguments that it reads.
struct ATenDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ATenDialect)
  static StringRef getDialectNamespace() { return "aten"; }

  explicit ATenDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<ATenDialect>()) {
    allowUnknownOperations();
  }
  Attribute parseAttribute(DialectAsmParser &parser, Type) const override {
    Builder builder(getContext());
    return OpaqueAttr::get(builder.getStringAttr(getNamespace()), parser.getFullSymbolSpec(),
                           builder.getNoneType());
  }
};

const llvm::StringMap<Rule> &rulesByName() {
  static const auto byName = [] {
    llvm::StringMap<Rule> rules;
    for (auto family : {sizeRules, creationRules, unaryRules, binaryRules, viewRules, indexingRules,
                        reductionRules, productRules, normalizationRules, poolingRules,
                        resamplingRules, linearAlgebraRules, recurrentRules, polynomialRules})
      for (const auto &[names, rule] : family())
        for (StringRef name : llvm::split(names, ' '))
          rules[name] = rule;
    return rules;
  }();
  return byName;
}

bool isEmpty(const Shape &shape) { return llvm::is_contained(shape, 0); }

class Converter : public Inliner {
public:
  using Inliner::Inliner;

private:
  Lowered lower(Operation *op) override {
    StringRef name = op->getName().getStringRef();
    Rule rule = name.consume_front("aten.") ? rulesByName().lookup(name) : nullptr;
    need(rule != nullptr, "a rule, and there is none");
    Call call(op, *this);
    // No rule has to think of a result without elements.
    auto indices = llvm::seq(op->getNumResults());
    auto isEmptyResult = [&](unsigned index) { return isEmpty(call.shape(index)); };
    Results built(indices.size());
    if (indices.empty() || !llvm::all_of(indices, isEmptyResult))
      built = rule(call);
    need(built.size() == indices.size(), built.size(), " results");

    Values results;
    for (unsigned index : indices) {
      const Shape &shape = call.shape(index);
      Type element = call.element(index);
      need(isEmpty(shape) || built[index], "no elements in result ", index);
      results.push_back(isEmpty(shape) ? zeros(shape, element)
                                       : fit(aten::convert(built[index], element), shape));
    }
    return results;
  }
};

class ATenFrontend : public Frontend {
  StringRef name() const override { return "ATen"; }
  void registerDialects(DialectRegistry &registry) const override {
    registry.insert<ATenDialect>();
  }

  bool converts(ModuleOp module) const override { return usesDialect(module, {"aten"}); }
  void addPasses(OpPassManager &passes, const Compilation &) const override {
    auto convertModule = [](ModuleOp module) {
      OpBuilder builder(module.getContext());
      return Converter(builder, module).convertModule();
    };
    passes.addPass(modulePass<ttir::TTIRDialect>("convert-aten-to-ttir", "Convert ATen ops to TTIR",
                                                 convertModule));
  }
};

} // namespace

const Frontend &frontend() {
  static const ATenFrontend instance;
  return instance;
}

std::vector<std::string> opsWithRules() {
  return {rulesByName().keys().begin(), rulesByName().keys().end()};
}

} // namespace tenon::aten
