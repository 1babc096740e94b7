#include "compiler/frontends/stablehlo/Family.h"
#include "compiler/support/OpaqueAttribute.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Quant/IR/Quant.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

#include "compiler/frontends/stablehlo/Enums.cpp.inc"
#include "compiler/frontends/stablehlo/Interfaces.cpp.inc"

// TableGen gives the parser and printer of every dialect's attributes the same names.
#define GET_ATTRDEF_CLASSES
#include "compiler/frontends/stablehlo/StableHLOAttrs.cpp.inc"
#define generatedAttributeParser parseCHLOAttribute
#define generatedAttributePrinter printCHLOAttribute
#define GET_ATTRDEF_CLASSES
#include "compiler/frontends/stablehlo/CHLOAttrs.cpp.inc"
#undef generatedAttributeParser
#undef generatedAttributePrinter
#define generatedAttributeParser parseSdyAttribute
#define generatedAttributePrinter printSdyAttribute
#define GET_ATTRDEF_CLASSES
#include "compiler/frontends/stablehlo/SdyAttrs.cpp.inc"
#undef generatedAttributeParser
#undef generatedAttributePrinter

using namespace mlir;

namespace tenon::stablehlo {

#define FAMILY(name) void add##name(Dialect &);
#include "compiler/frontends/stablehlo/Families.inc"

namespace {

/// Takes its ops from the families. An op that none defines still parses in the generic form, so
/// that the conversion can say why it is refused.
class SourceDialect : public Dialect {
public:
  SourceDialect(StringRef name, MLIRContext *context, TypeID id) : Dialect(name, context, id) {
    allowUnknownOperations();
#define FAMILY(name) add##name(*this);
#include "compiler/frontends/stablehlo/Families.inc"
  }

  Attribute parseAttribute(DialectAsmParser &parser, Type type) const override {
    Attribute attribute;
    if (parseKnownAttribute(parser, type, attribute).has_value())
      return attribute;
    return keepAsText(*this, parser);
  }

  void printAttribute(Attribute attribute, DialectAsmPrinter &printer) const override {
    if (failed(generatedAttributePrinter(attribute, printer)) &&
        failed(printSdyAttribute(attribute, printer)))
      (void)printCHLOAttribute(attribute, printer);
  }

private:
  OptionalParseResult parseKnownAttribute(AsmParser &parser, Type type, Attribute &result) const {
    StringRef mnemonic;
    if (getNamespace() == "stablehlo")
      return generatedAttributeParser(parser, &mnemonic, type, result);
    if (getNamespace() == "chlo")
      return parseCHLOAttribute(parser, &mnemonic, type, result);
    if (getNamespace() != "sdy")
      return std::nullopt;
    OptionalParseResult known = parseSdyAttribute(parser, &mnemonic, type, result);
    if (known.has_value() || (mnemonic != "manual_axes" && mnemonic != "sharding_per_value"))
      return known;
    ArrayAttr list;
    bool fails =
        mnemonic == "manual_axes"
            ? failed(sdy::parseAxes(parser, list))
            : parser.parseLess() || sdy::parseShardings(parser, list) || parser.parseGreater();
    result = fails ? nullptr : list;
    return failure(fails);
  }
};

struct StableHLODialect : SourceDialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(StableHLODialect)
  static StringRef getDialectNamespace() { return "stablehlo"; }

  explicit StableHLODialect(MLIRContext *context)
      : SourceDialect(getDialectNamespace(), context, TypeID::get<StableHLODialect>()) {
    addTypes<TokenType>();
    addAttributes<
#define GET_ATTRDEF_LIST
#include "compiler/frontends/stablehlo/StableHLOAttrs.cpp.inc"
        >();
  }

  Type parseType(DialectAsmParser &parser) const override {
    return parser.parseKeyword("token") ? Type() : TokenType::get(getContext());
  }
  void printType(Type, DialectAsmPrinter &printer) const override { printer << "token"; }
};

struct CHLODialect : SourceDialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CHLODialect)
  static StringRef getDialectNamespace() { return "chlo"; }

  explicit CHLODialect(MLIRContext *context)
      : SourceDialect(getDialectNamespace(), context, TypeID::get<CHLODialect>()) {
    context->loadDialect<StableHLODialect>();
    addAttributes<
#define GET_ATTRDEF_LIST
#include "compiler/frontends/stablehlo/CHLOAttrs.cpp.inc"
        >();
  }
};

struct SdyDialect : SourceDialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SdyDialect)
  static StringRef getDialectNamespace() { return "sdy"; }

  explicit SdyDialect(MLIRContext *context)
      : SourceDialect(getDialectNamespace(), context, TypeID::get<SdyDialect>()) {
    addAttributes<sdy::MeshAttr, sdy::ShardingAttr>();
  }
};

/// A dialect of ops alone.
template <const StringLiteral &Name>
struct OpsDialect : SourceDialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(OpsDialect)
  static StringRef getDialectNamespace() { return Name; }

  explicit OpsDialect(MLIRContext *context)
      : SourceDialect(Name, context, TypeID::get<OpsDialect>()) {}
};

constexpr StringLiteral checkName = "check", interpreterName = "interpreter";

} // namespace

void registerDialects(DialectRegistry &registry) {
  registry.insert<StableHLODialect, CHLODialect, OpsDialect<checkName>, OpsDialect<interpreterName>,
                  SdyDialect, arith::ArithDialect, func::FuncDialect, quant::QuantDialect,
                  tensor::TensorDialect>();
  // Some custom calls stand for CHLO ops, and a pass is too late to load a dialect.
  registry.addExtension(
      +[](MLIRContext *context, StableHLODialect *) { context->loadDialect<CHLODialect>(); });
  registry.addExtension(
      +[](MLIRContext *context, arith::ArithDialect *) { context->loadDialect<CHLODialect>(); });
}

} // namespace tenon::stablehlo
