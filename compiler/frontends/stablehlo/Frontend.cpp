#include "compiler/frontends/stablehlo/Frontend.h"

#include "compiler/frontends/MlirFile.h"
#include "compiler/frontends/stablehlo/JaxExport.h"
#include "compiler/frontends/stablehlo/Passes.h"
#include "compiler/frontends/stablehlo/portable/Portable.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// The size of a tensor of bools whose type begins `text`, as in ` : tensor<2x3xi1>`; otherwise 0.
size_t boolCount(StringRef text) {
  text = text.ltrim(" :");
  if (!text.consume_front("tensor<"))
    return 0;
  size_t count = 1;
  for (size_t size = 0; !text.consumeInteger(10, size) && text.consume_front("x");)
    count *= size;
  return text.starts_with("i1>") ? count : 0;
}

/// Newer MLIR, which JAX has, writes a byte for each bool of a hexadecimal constant, where this one
/// reads a bit. Its parser refuses such a constant and has no hook for it, so the text is
/// rewritten. Spaces make up the difference, so that columns stay right.
void packBools(std::string &text) {
  constexpr std::string_view opening = "dense<\"0x", closing = "\">";
  for (size_t at = 0; (at = text.find(opening, at)) != std::string::npos;) {
    at += opening.size();
    StringRef digits = StringRef(text).slice(at, text.find('"', at));
    StringRef rest = StringRef(text).drop_front(at + digits.size());
    std::string bools;
    if (!rest.consume_front(closing) || digits.size() != 2 * boolCount(rest) ||
        !llvm::tryGetFromHex(digits, bools))
      continue;
    SmallVector<uint8_t> bits(llvm::divideCeil(bools.size(), 8));
    for (auto [index, value] : llvm::enumerate(bools))
      bits[index / 8] |= (value != 0) << (index % 8);
    std::string packed = llvm::toHex(bits).append(closing);
    packed.resize(digits.size() + closing.size(), ' ');
    text.replace(at, packed.size(), packed);
  }
}

class StableHLOFrontend : public Frontend {
  StringRef name() const override { return "StableHLO"; }
  void registerDialects(DialectRegistry &registry) const override {
    stablehlo::registerDialects(registry);
  }

  /// It takes all bytecode that is left, and says so if that is not in the portable form.
  bool recognises(StringRef contents) const override {
    return JaxExport::from(contents) || isBytecode(llvm::MemoryBufferRef(contents, ""));
  }

  OwningOpRef<ModuleOp> read(StringRef contents, Location file) const override {
    std::optional<JaxExport> exported = JaxExport::from(contents);
    Block block;
    if (failed(readPortable(exported ? exported->bytecode() : contents, file, block)))
      return nullptr;
    OwningOpRef<ModuleOp> module = toVerifiedModule(block, file);
    if (module && exported && failed(exported->restoreArguments(*module)))
      return nullptr;
    return module;
  }

  void adaptText(std::string &text) const override { packBools(text); }

  bool converts(ModuleOp module) const override {
    return usesDialect(module, {"stablehlo", "chlo", "sdy"});
  }
  bool useLocalShards(Operation *entry, const BitVector &staysWhole) const override {
    return stablehlo::useLocalShards(entry, staysWhole);
  }
  void addPasses(OpPassManager &passes, const Compilation &compilation) const override {
    addToTTIRPasses(passes, compilation.evaluate);
  }
};

} // namespace

const Frontend &frontend() {
  static const StableHLOFrontend instance;
  return instance;
}

} // namespace tenon::stablehlo
