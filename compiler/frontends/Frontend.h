// A front end recognises one kind of model, reads it, and converts it to TTIR. Nothing after it
// knows which kind a program came from. registry/Registry.cpp lists the front ends.
#pragma once

#include "compiler/support/Phase.h"

#include "mlir/IR/BuiltinOps.h"

#include <filesystem>

namespace tenon {

// A front end for which sizes may depend on values says so by these attributes of the entry.

/// Of an argument: its value, which the driver knows.
inline constexpr llvm::StringLiteral knownValueAttr = "tenon.known_value";
/// Of an argument, after a conversion has failed: it may succeed once the value is known.
inline constexpr llvm::StringLiteral needsValueAttr = "tenon.needs_value";
/// Of a result, which is an i64: the computed symbol that stands for its value. These results
/// follow the model's own.
inline constexpr llvm::StringLiteral computedSizeAttr = "tenon.computed_size";

class Frontend {
public:
  virtual ~Frontend() = default;

  /// As messages and the table of options call it.
  virtual llvm::StringRef name() const = 0;
  virtual void registerDialects(mlir::DialectRegistry &registry) const = 0;

  //===--- Files in a format of its own ---===//

  virtual bool recognises(llvm::StringRef contents) const { return false; }
  /// Reads what it has recognised. Gives the verified module, or null after an error at `file`.
  virtual mlir::OwningOpRef<mlir::ModuleOp> read(llvm::StringRef contents,
                                                 mlir::Location file) const {
    return nullptr;
  }
  /// The further files that `read` would open.
  virtual std::vector<std::filesystem::path> otherFiles(llvm::StringRef contents,
                                                        const std::string &fileName) const {
    return {};
  }

  //===--- MLIR text, which may mix dialects, so that every front end has its say ---===//

  /// Rewrites what other versions of MLIR write and this one cannot parse. Columns must not move.
  virtual void adaptText(std::string &text) const {}
  /// Why text that could not be read may be at fault, or nothing.
  virtual std::string explainText(llvm::StringRef text) const { return {}; }
  /// Rewrites the parsed ops that the verifier would refuse.
  virtual mlir::LogicalResult upgrade(mlir::ModuleOp module) const { return mlir::success(); }

  //===--- Converting ---===//

  /// Whether it is the one to convert `module`.
  virtual bool converts(mlir::ModuleOp module) const = 0;
  virtual bool hasSizesFromValues() const { return false; }
  /// Makes `entry` take and give this rank's shards where it can. False if it can nowhere.
  virtual bool useLocalShards(mlir::Operation *entry, const llvm::BitVector &staysWhole) const {
    return false;
  }
  /// Converts each public function, with its calls inlined, and drops the private ones.
  virtual void addPasses(mlir::OpPassManager &passes, const Compilation &compilation) const = 0;
};

/// Whether `module` has an op of one of these dialects.
bool usesDialect(mlir::ModuleOp module, llvm::ArrayRef<llvm::StringRef> dialects);

} // namespace tenon
