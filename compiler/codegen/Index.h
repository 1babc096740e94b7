// Positions in a tensor, kept as linear formulas for as long as possible. A formula shows whether
// the lanes of a vector are adjacent in memory and whether they lie inside their buffer, and it
// lets most divisions by a dimension's size cancel at compile time.
#pragma once

#include "compiler/codegen/Code.h"

namespace tenon::cpu {

/// `offset` plus a sum of scaled variables.
struct Index {
  struct Term {
    /// A scalar, a vector, or null for the number of the lane. It lies in [0, max].
    mlir::Value variable;
    int64_t scale;
    int64_t max;

    bool isUniform() const { return variable && !mlir::isa<mlir::VectorType>(variable.getType()); }
    bool operator==(const Term &) const = default;
  };

  Index(int64_t offset = 0) : offset(offset) {}
  /// A variable that lies in [0, count).
  Index(mlir::Value variable, int64_t count);
  static Index lane(int lanes) { return {mlir::Value(), lanes}; }

  Index operator+(const Index &other) const;
  Index operator-(const Index &other) const { return *this + other * -1; }
  Index operator*(int64_t factor) const;
  bool operator==(const Index &) const = default;

  int64_t min() const;
  int64_t max() const;
  bool isWithin(int64_t count) const { return min() >= 0 && max() < count; }
  /// The distance from each lane to the next, if that is one number.
  std::optional<int64_t> laneStep() const;
  bool isUniform() const { return laneStep() == 0; }
  /// What the first lane is the sum of: the terms of each loop, outermost first, then the offset.
  llvm::SmallVector<Index, 4> byDepth() const;

  int64_t offset;
  llvm::SmallVector<Term, 4> terms;
};

/// The extents of nested loops, outermost first, that together count one flat index.
using Axes = llvm::SmallVector<int64_t>;

/// The arithmetic on indices that needs code.
class Indexer {
public:
  explicit Indexer(Code &code) : code(code) {}

  /// The first lane of an index with a lane step, as an i64.
  Expr scalar(const Index &index);
  /// Every lane, in integers wide enough for them and for `limit`.
  Expr vector(const Index &index, int lanes, int64_t limit = 0);

  /// The quotient, rounded down, and the remainder.
  std::pair<Index, Index> divide(const Index &index, int64_t divisor, int lanes = 1);
  /// The nearest value in [0, count) to a uniform index.
  Index clamp(const Index &index, int64_t count);

  /// Variables that would spare a division if they were two loops, each with the inner's extent.
  llvm::DenseMap<mlir::Value, int64_t> splits;

private:
  enum class Function : uint8_t { Quotient, Remainder, Clamp };
  /// Equal calls give the same variable, so that equal indices compare equal.
  Index call(Function function, const Index &index, int64_t count, int lanes);

  struct Call {
    Function function;
    Index index;
    int64_t count;
    mlir::Value result;
  };
  Code &code;
  std::vector<Call> calls;
};

} // namespace tenon::cpu
