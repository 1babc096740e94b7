// The symbols, formulas and constraints of a .tenon file. docs/format.md describes them.
#pragma once

#include "compiler/support/sizes/Shape.h"
#include "compiler/support/sizes/Symbols.h"
#include "format/program_generated.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace tenon {

/// A size as the file has it: the number itself, or else a negative reference to a value.
using StoredSize = int64_t;

class Formulas {
public:
  explicit Formulas(mlir::func::FuncOp entry);

  StoredSize store(Size size);
  std::vector<StoredSize> store(const Shape &shape);
  // The memory plan's offsets nest deeply and seldom simplify, so they are built here directly.
  StoredSize add(StoredSize lhs, StoredSize rhs);
  StoredSize maximum(StoredSize lhs, StoredSize rhs);

  template <class Entry>
  using List = flatbuffers::Offset<flatbuffers::Vector<Entry>>;
  List<flatbuffers::Offset<fb::Symbol>> writeSymbols(flatbuffers::FlatBufferBuilder &out) const;
  List<flatbuffers::Offset<fb::Constraint>> writeConstraints(flatbuffers::FlatBufferBuilder &out);
  /// Comes after all else that may add one.
  List<const fb::Formula *> writeFormulas(flatbuffers::FlatBufferBuilder &out) const;

private:
  /// A symbol or a formula, by its position among the values of a call.
  struct Value {
    Value operator+(Value other) const { return table->append(fb::FormulaKind::Add, *this, other); }
    Value operator*(Value other) const {
      return table->append(fb::FormulaKind::Multiply, *this, other);
    }

    Formulas *table;
    int64_t position;
  };

  Value append(fb::FormulaKind kind, int64_t lhs, int64_t rhs);
  Value append(fb::FormulaKind kind, Value lhs, Value rhs) {
    return append(kind, lhs.position, rhs.position);
  }
  Value constant(int64_t number) { return append(fb::FormulaKind::Constant, number, 0); }
  Value valueOf(Size size);
  Value valueOf(Atom &atom);
  Value load(StoredSize size) { return size >= 0 ? constant(size) : Value{this, ~size}; }

  mlir::func::FuncOp entry;
  /// Both are empty for a program without symbols.
  llvm::ArrayRef<OpenDimension> dimensions;
  llvm::ArrayRef<Constraint> constraints;

  std::vector<fb::Formula> formulas;
  std::map<std::tuple<fb::FormulaKind, int64_t, int64_t>, int64_t> positions;
  llvm::DenseMap<Atom *, int64_t> atoms;
};

} // namespace tenon
