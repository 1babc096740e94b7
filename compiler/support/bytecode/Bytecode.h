// Reads MLIR's bytecode. MLIR's own reader trusts the counts and indices of a file, and so aborts
// on a damaged one.
#pragma once

#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/IR/Block.h"
#include "mlir/IR/BuiltinDialect.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/DialectResourceBlobManager.h"

namespace tenon::bytecode {

class Cursor;

/// How a dialect writes its types and attributes. A function gives null for a code that it lacks.
struct Encoding {
  llvm::StringLiteral dialect;
  mlir::Type (*type)(Cursor &, uint64_t code);
  mlir::Attribute (*attribute)(Cursor &, uint64_t code);
};
extern const Encoding builtinEncoding;

/// Reads into `block`, unverified. Dialects without one of the `encodings` decode for themselves.
mlir::LogicalResult read(llvm::StringRef bytes, mlir::Location place,
                         llvm::ArrayRef<Encoding> encodings, mlir::Block &block);

/// The tables that a file's entries refer to by their positions.
struct File {
  /// Decoded at its first use.
  template <class T>
  struct Entry {
    llvm::StringRef dialect, bytes;
    bool isText, isBegun = false;
    T value = {};
  };

  llvm::StringRef bytes;
  mlir::Location place;
  llvm::ArrayRef<Encoding> encodings;
  uint64_t version = 0;
  std::vector<llvm::StringRef> strings = {};
  std::vector<Entry<mlir::Attribute>> attributes = {};
  std::vector<Entry<mlir::Type>> types = {};
  std::vector<mlir::DenseResourceElementsHandle> resources = {};
  int64_t entryDepth = 0;
  bool ok = true;
};

/// A place in a file. After the file's first failure, reads give harmless values.
class Cursor final : public mlir::DialectBytecodeReader {
public:
  Cursor(File &file, llvm::StringRef bytes)
      : context(file.place.getContext()), file(file), rest(bytes) {}

  bool ok() const { return file.ok; }
  /// Reports the first failure.
  bool require(bool holds, const llvm::Twine &problem);
  bool hasMore() const { return ok() && !rest.empty(); }
  /// For `getChecked`.
  auto invalid() {
    return [this] { return emitError(); };
  }

  llvm::StringRef take(uint64_t size);
  llvm::StringRef takeRest() { return take(rest.size()); }
  llvm::StringRef blob() { return take(number()); }
  uint8_t byte();
  uint64_t number();
  int64_t integer();
  std::pair<uint64_t, bool> flagged();
  /// Of things that follow, each of at least a byte.
  uint64_t count() { return countOf(number()); }
  uint64_t countOf(uint64_t claimed);
  llvm::APInt bits(unsigned width);
  llvm::APFloat real(const llvm::fltSemantics &format = llvm::APFloat::IEEEdouble());
  /// A section's kind and contents.
  std::pair<uint8_t, llvm::StringRef> section();

  template <class Read>
  llvm::SmallVector<std::invoke_result_t<Read>> list(Read read) {
    llvm::SmallVector<std::invoke_result_t<Read>> values;
    for (uint64_t left = count(); ok() && left > 0; --left)
      values.push_back(std::invoke(read));
    return values;
  }
  template <class T>
  T *find(std::vector<T> &table, uint64_t index) {
    return require(index < table.size(), "an index is out of range") ? &table[index] : nullptr;
  }

  llvm::StringRef stringAt(uint64_t index);
  mlir::StringAttr string() { return mlir::StringAttr::get(context, stringAt(number())); }
  mlir::Type typeAt(uint64_t index);
  mlir::Type type() { return typeAt(number()); }
  mlir::Attribute attributeAt(uint64_t index);
  mlir::Attribute attribute() { return attributeAt(number()); }
  mlir::Location location();
  mlir::DenseResourceElementsHandle resource();

  // What the builtin dialect and VHLO write alike.
  llvm::SmallVector<mlir::Type> types();
  llvm::SmallVector<int64_t> integers();
  mlir::Type functionType();
  mlir::Type tensorType();
  mlir::StringAttr name();
  mlir::ArrayAttr array();
  mlir::Attribute dictionary();
  mlir::Attribute scalar();
  /// Beyond `mostDenseBytes` it is a resource, which can be freed.
  mlir::Attribute tensor(size_t mostDenseBytes = SIZE_MAX);

  // For the code of MLIR's dialects.
  mlir::InFlightDiagnostic emitError(const llvm::Twine &message = {}) const override;
  mlir::FailureOr<const mlir::DialectVersion *> getDialectVersion(llvm::StringRef) const override {
    return mlir::failure();
  }
  mlir::MLIRContext *getContext() const override { return context; }
  uint64_t getBytecodeVersion() const override { return file.version; }
  mlir::LogicalResult readAttribute(mlir::Attribute &to) override { return give(to, attribute()); }
  mlir::LogicalResult readOptionalAttribute(mlir::Attribute &to) override;
  mlir::LogicalResult readType(mlir::Type &to) override { return give(to, type()); }
  mlir::LogicalResult readVarInt(uint64_t &to) override;
  mlir::LogicalResult readSignedVarInt(int64_t &to) override { return give(to, integer()); }
  mlir::LogicalResult readString(llvm::StringRef &to) override {
    return give(to, string().getValue());
  }
  mlir::LogicalResult readBlob(llvm::ArrayRef<char> &to) override;
  mlir::LogicalResult readBool(bool &to) override { return give(to, byte() != 0); }
  mlir::FailureOr<llvm::APInt> readAPIntWithKnownWidth(unsigned width) override {
    return bits(width);
  }
  mlir::FailureOr<llvm::APFloat>
  readAPFloatWithKnownSemantics(const llvm::fltSemantics &format) override {
    return real(format);
  }

  mlir::MLIRContext *const context;

private:
  mlir::FailureOr<mlir::AsmDialectResourceHandle> readResourceHandle() override {
    return emitError("only builtin attributes may have resources");
  }
  template <class T>
  mlir::LogicalResult give(T &to, T value) {
    to = value;
    return mlir::success(ok());
  }
  template <class T>
  T resolve(File::Entry<T> *entry);

  File &file;
  llvm::StringRef rest;
};

} // namespace tenon::bytecode
