// Positions in a tensor, kept as linear formulas for as long as possible.
//
// Take a tensor of 3 x 37 elements, and loops that visit the four whole vectors of 8 lanes in each
// of its rows. The flat, row-major position of a lane is
//
//   37 * row + 8 * v + lane        for row in [0, 2], v in [0, 3] and lane in [0, 7].
//
// Three things can be read off this formula, and not off the i64 that it evaluates to:
//
// - `lane` has the scale 1, so the lanes are adjacent in memory, and one load fetches them.
// - Its values lie in [0, 105], inside the 111 elements, so that load needs no mask.
// - Divided by 37, as a broadcast of one row must, it leaves `8 * v + lane`, with no division.
//
// Scales, offsets and bounds are sizes, so all of this holds for rows of `s` elements too.
#pragma once

#include "compiler/codegen/Code.h"

namespace tenon::codegen {

/// `offset` plus a sum of scaled variables. Its own arithmetic writes no code.
struct Index {
  struct Term {
    /// A scalar, a vector, or null for the number of the lane. It lies in [0, max].
    mlir::Value variable;
    Size scale;
    Size max;

    bool isLaneNumber() const { return !variable; }
    /// Whether it is the same in every lane.
    bool isUniform() const { return variable && !mlir::isa<mlir::VectorType>(variable.getType()); }
    bool operator==(const Term &) const = default;
  };

  Index(Size offset = 0) : offset(offset) {}
  Index(std::integral auto offset) : offset(offset) {}
  /// A variable that lies in [0, count).
  Index(mlir::Value variable, Size count);
  /// The number of the lane, in a vector of `lanes`.
  static Index lane(Lanes lanes) { return {mlir::Value(), lanes.count}; }

  Index operator+(const Index &other) const;
  Index operator-(const Index &other) const { return *this + other * -1; }
  Index operator*(Size factor) const;
  bool operator==(const Index &) const = default;

  /// Bounds, which take the variables as independent. For `i` in [0, 3] and `j` in [0, 2],
  /// `10 + 4 * i - j` lies in [8, 22].
  Size min() const;
  Size max() const;
  bool isWithin(Size count) const { return surely(min() >= 0) && surely(max() < count); }

  /// The distance from each lane to the next: 1 for `8 * v + lane`, 37 for `37 * lane + column`,
  /// and 0 for `8 * v`. It is empty if a variable is a vector, whose lanes may hold anything.
  std::optional<Size> laneStep() const;
  bool isUniform() const { return laneStep() == 0; }

  /// The first lane as a sum, with one summand for each loop, outermost first, and then the offset.
  /// `8 * v + 37 * row + lane + 5` gives `37 * row`, `8 * v` and `5`.
  llvm::SmallVector<Index, 4> byLoopDepth() const;

  Size offset;
  llvm::SmallVector<Term, 4> terms;
};

/// The arithmetic on indices that may need code.
class Indexer {
public:
  explicit Indexer(Code &code) : code(code) {}

  /// The first lane of an index with a lane step, as an i64.
  Expr scalar(const Index &index);
  /// Every lane, in integers wide enough for them and for `limit`.
  Expr vector(const Index &index, Lanes lanes, Size limit = 0);

  struct Division {
    /// Rounded down.
    Index quotient;
    Index remainder;
  };

  /// Divides as little of the index as it can. For `lane` in [0, 7], from best to worst:
  ///
  ///     index                           divisor   quotient     remainder
  ///     37 * row + 8 * v + lane, v < 4       37   row          8 * v + lane
  ///     8 * v + lane, v < 12                 32   v / 4        8 * (v % 4) + lane
  ///     8 * v + lane, v < 13                 37   index / 37   index % 37
  ///
  /// The first needs no code: 37 divides one term, and the others stay below 37. In the second, no
  /// vector straddles a multiple of 32, so only a scalar is divided and the lanes stay adjacent. In
  /// the third, each lane is divided, and a load at the result is a gather. The divisor is not 0.
  Division divide(const Index &index, Size divisor, Lanes lanes = 1);

  /// The nearest value in [0, count) to a uniform index.
  Index clamp(const Index &index, Size count);

  /// The extent of the inner loop, if `variable` would have spared a division by being two loops;
  /// otherwise 0. It is 4 for `v` in the second row above: with `v = 4 * outer + inner`, the index
  /// is `32 * outer + 8 * inner + lane`, which divides as the first row does.
  Size suggestedSplit(mlir::Value variable) const { return splits.lookup(variable); }

private:
  enum class Function : uint8_t { Quotient, Remainder, Clamp };
  /// Writes the code for a function that is not linear, and gives its result as a new variable.
  /// Equal calls give the same variable, so that equal indices compare equal.
  Index call(Function function, const Index &index, Size count, Lanes lanes);
  void suggestSplits(const Index &index, Size divisor);

  struct Call {
    Function function;
    Index index;
    Size count;
    mlir::Value result;
  };
  Code &code;
  std::vector<Call> calls;
  llvm::DenseMap<mlir::Value, Size> splits;
};

} // namespace tenon::codegen
