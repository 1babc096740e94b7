// The values of a file's symbols and formulas in one call. docs/format.md describes them.
#pragma once

#include "format/program_generated.h"
#include "runtime/Program.h"
#include "runtime/ops/Ops.h"

namespace tenon::runtime {

/// Throws if a symbol, a formula or a constraint refers to something that does not exist.
void verifyFormulas(const fb::Program &program);

/// A size of a verified file as text, such as `768` or `(h + 1) // 2`.
std::string describeSize(const fb::Program &program, int64_t stored);

/// A stored type, with an open dimension for each reference. Throws if another is malformed.
Port portOf(const fb::Program &program, const TensorType &stored);

class Sizes {
public:
  /// For a program without symbols.
  Sizes() = default;
  /// Binds the symbols to `given`, which have the ranks of `inputs`. Throws if that breaks a
  /// constraint or overflows.
  Sizes(const fb::Program &program, std::span<const Input> inputs,
        std::span<const TensorType> given);

  /// What a size in the file stands for. A reference to nothing stays negative.
  int64_t operator()(int64_t stored) const {
    return stored < 0 && size_t(~stored) < values.size() ? values[~stored] : stored;
  }

  /// Of a table with `type` and `shape`.
  template <class Table>
  TensorType typeOf(const Table &table) const;

  /// The symbols first, as a kernel takes them.
  const int64_t *data() const { return values.data(); }

private:
  std::vector<int64_t> values;
};

/// The type as it is stored, with references among its dimensions.
template <class Table>
TensorType storedTypeOf(const Table &table) {
  require(table.type() <= ElementType::MAX, "a tensor has an unknown element type");
  requireRank(table.shape()->size());
  return {table.type(), readDims(table.shape())};
}

template <class Table>
TensorType Sizes::typeOf(const Table &table) const {
  TensorType type = storedTypeOf(table);
  for (int64_t &size : type.shape)
    size = (*this)(size);
  product(type.shape);
  return type;
}

/// For a program without symbols.
template <class Table>
TensorType readType(const Table &table) {
  return Sizes().typeOf(table);
}

} // namespace tenon::runtime
