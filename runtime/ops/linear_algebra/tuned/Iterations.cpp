// An iteration is a sweep of rotations down a block of the matrix. Applying those to the vectors is
// most of the work. So they are recorded, and many sweeps at once pass over each strip of rows.
#include "runtime/ops/linear_algebra/tuned/Iterations.h"

#include "runtime/host/ThreadPool.h"
#include "runtime/ops/linear_algebra/tuned/Vectors.h"

#include <cfloat>

#pragma clang fp contract(fast)

namespace tenon::runtime::tuned {
namespace {

struct Rotation {
  /// The one that turns `(x, y)` into `(length, 0)`.
  static Rotation zeroing(double x, double y, double &length) {
    double square = x * x + y * y;
    length = square > 1e-280 ? std::sqrt(square) : std::hypot(x, y);
    return length == 0 ? Rotation{1, 0} : Rotation{x / length, y / length};
  }

  void apply(double &x, double &y) const {
    double turned = cosine * x + sine * y;
    y = cosine * y - sine * x;
    x = turned;
  }

  double cosine, sine;
};

/// The rows and columns `[first, last]`.
struct Block {
  Index first, last;
};

/// Enough independent vectors to hide the latency of one rotation from the next.
constexpr Index stripVectors = 3;

TENON_VECTOR_CODE_BEGIN

template <class Simd>
void rotateStrip(View<double> strip, std::span<const Block> sweeps, const Rotation *next) {
  using Vector = Simd::Vector;
  auto at = [&](Index column, Index i) { return &strip(i * Simd::lanes, column); };
  for (const auto &[first, last] : sweeps) {
    Vector carried[stripVectors];
#pragma unroll
    for (Index i = 0; i < stripVectors; ++i)
      carried[i] = Simd::load(at(first, i));
    for (Index column = first; column < last; ++column) {
      auto [cosine, sine] = *next++;
#pragma unroll
      for (Index i = 0; i < stripVectors; ++i) {
        Vector other = Simd::load(at(column + 1, i));
        Simd::store(at(column, i), cosine * carried[i] + sine * other);
        carried[i] = -sine * carried[i] + cosine * other;
      }
    }
#pragma unroll
    for (Index i = 0; i < stripVectors; ++i)
      Simd::store(at(last, i), carried[i]);
  }
}

/// Only the first `rows` matter.
inline auto rotating(View<double> strip, Index rows, std::span<const Block> sweeps,
                     const Rotation *rotations) {
  return [=]<class Simd>(Simd) {
    for (Index row = 0; row < rows; row += stripVectors * Simd::lanes)
      rotateStrip<Simd>(strip.from(row, 0), sweeps, rotations);
  };
}

TENON_VECTOR_CODE_END

/// Sweeps that the columns of some vectors still have to take.
struct Recording {
  std::vector<Block> sweeps;
  /// One for each pair of neighbours in each sweep's block.
  std::vector<Rotation> rotations;
};

/// Each side that has vectors, from the left.
using Recordings = std::array<Recording, 2>;

class Iteration {
public:
  using Sweep = void (*)(Diagonals &, Block, Recordings &);

  Iteration(Diagonals &matrix, Sweep sweep)
      : matrix(matrix), sweep(sweep), last(std::ssize(matrix.main) - 1),
        // Two for each value are usual.
        sweepsLeft(30 * std::ssize(matrix.main) + 100) {}

  /// Finding the rotations is one long chain of square roots. So one task goes on with that, while
  /// the others apply those that it has found before.
  bool run(std::span<const View<double>> sides) {
    constexpr Index stripRows = stripVectors * mostLanes;
    Index stripsOfSide = ceilDiv(sides.front().rows, stripRows), size = sides.front().columns;
    std::vector<Matrix<double>> strips;
    for (Index number = 0; number < std::ssize(sides) * stripsOfSide; ++number) {
      Matrix<double> &strip = strips.emplace_back(Matrix<double>::zeros(stripRows, size));
      Index firstRow = number % stripsOfSide * stripRows;
      for (Index row = firstRow; row < std::min(firstRow + stripRows, size); ++row)
        strip(row - firstRow, row) = 1;
    }

    Recordings found, next;
    for (record(found); !found[0].sweeps.empty(); std::swap(found, next)) {
      auto runTask = [&](Index task) {
        if (task == 0)
          return record(next);
        const Recording &own = found[(task - 1) / stripsOfSide];
        Index rows = std::min(stripRows, size - (task - 1) % stripsOfSide * stripRows);
        withVectors(rotating(strips[task - 1], rows, own.sweeps, own.rotations.data()));
      };
      if (stripsOfSide > 1)
        forEachTask(1 + std::ssize(strips), runTask);
      else
        for (Index task = 0; task <= std::ssize(strips); ++task)
          runTask(task);
    }

    for (Index number = 0; number < std::ssize(strips); ++number) {
      View<double> rest = sides[number / stripsOfSide].from(number % stripsOfSide * stripRows, 0);
      Index rows = std::min(stripRows, rest.rows);
      Products<double>::copy(rest.someRows(0, rows), strips[number].someRows(0, rows));
    }
    return last <= 0;
  }

private:
  bool isNegligible(Index i) const {
    // The largest element is near 1. A far smaller block is still solved, if its squares do not
    // underflow. Where the sweeps stall on one, it is below the rounding errors of the whole.
    constexpr Index stalled = 30;
    double least = sweepsOfValue < stalled ? 0x1p-400 : DBL_EPSILON;
    double neighbours = std::abs(matrix.main[i]) + std::abs(matrix.main[i + 1]);
    return std::abs(matrix.beside[i]) <= DBL_EPSILON / 2 * std::max(neighbours, least);
  }

  /// Sweeps the last block that is not yet diagonal, again and again.
  void record(Recordings &sides) {
    // So many passes over a strip outweigh fetching it into the cache.
    constexpr Index passes = 24;
    for (Recording &side : sides) {
      side.sweeps.clear();
      side.rotations.clear();
    }
    while (last > 0 && sweepsLeft > 0 &&
           std::ssize(sides[0].rotations) < passes * std::ssize(matrix.main)) {
      Index first = last;
      while (first > 0 && !isNegligible(first - 1))
        --first;
      if (first > 0)
        matrix.beside[first - 1] = 0;
      if (first == last) {
        --last;
        sweepsOfValue = 0;
        continue;
      }
      --sweepsLeft;
      ++sweepsOfValue;
      sweep(matrix, {first, last}, sides);
      for (Recording &side : sides)
        side.sweeps.push_back({first, last});
    }
  }

  Diagonals &matrix;
  Sweep sweep;
  Index last, sweepsLeft;
  /// Since the last value converged.
  Index sweepsOfValue = 0;
};

/// Shifted by the eigenvalue of the last two rows that is nearer to the last, as Wilkinson did.
void sweepTridiagonal(Diagonals &matrix, Block block, Recordings &sides) {
  auto &[d, e] = matrix;
  auto [first, last] = block;
  double gap = (d[last - 1] - d[last]) / 2, coupling = e[last - 1] * e[last - 1];
  double shift = d[last] - coupling / (gap + std::copysign(std::sqrt(gap * gap + coupling), gap));
  double head = d[first] - shift, bulge = e[first];
  for (Index i = first; i < last; ++i) {
    double length = 0;
    Rotation rotation = Rotation::zeroing(head, bulge, length);
    auto [c, s] = rotation;
    if (i > first)
      e[i - 1] = length;
    double mixed = s * (d[i + 1] - d[i]) + 2 * c * e[i];
    d[i] += s * mixed;
    d[i + 1] -= s * mixed;
    head = e[i] = c * mixed - e[i];
    if (i + 1 < last) {
      bulge = s * e[i + 1];
      e[i + 1] *= c;
    }
    sides[0].rotations.push_back(rotation);
  }
}

/// Golub and Kahan's step, shifted by the lesser singular value of the last two rows.
void sweepBidiagonal(Diagonals &matrix, Block block, Recordings &sides) {
  auto &[d, e] = matrix;
  auto [first, last] = block;
  double upper = std::abs(d[last - 1]), lower = std::abs(d[last]);
  double greater = std::hypot(upper + lower, e[last - 1]) + std::hypot(upper - lower, e[last - 1]);
  double shift = 2 * upper * lower / greater;
  double head = (std::abs(d[first]) - shift) * (std::copysign(1, d[first]) + shift / d[first]);
  double bulge = e[first];
  for (Index i = first; i < last; ++i) {
    double length = 0;
    Rotation ofColumns = Rotation::zeroing(head, bulge, length);
    if (i > first)
      e[i - 1] = length;
    double below = 0;
    ofColumns.apply(d[i], e[i]);
    ofColumns.apply(below, d[i + 1]);

    Rotation ofRows = Rotation::zeroing(d[i], below, d[i]);
    ofRows.apply(e[i], d[i + 1]);
    head = e[i];
    bulge = 0;
    if (i + 1 < last)
      ofRows.apply(bulge, e[i + 1]);
    sides[1].rotations.push_back(ofColumns);
    sides[0].rotations.push_back(ofRows);
  }
}

/// Demmel and Kahan's step without a shift, which subtracts nothing. It moves a zero on the
/// diagonal to the end, and keeps tiny values accurate.
void sweepWithoutShift(Diagonals &matrix, Block block, Recordings &sides) {
  auto &[d, e] = matrix;
  auto [first, last] = block;
  Rotation ofColumns{1, 0}, ofRows{1, 0};
  for (Index i = first; i < last; ++i) {
    double length = 0;
    ofColumns = Rotation::zeroing(d[i] * ofColumns.cosine, e[i], length);
    if (i > first)
      e[i - 1] = ofRows.sine * length;
    ofRows = Rotation::zeroing(ofRows.cosine * length, d[i + 1] * ofColumns.sine, d[i]);
    sides[1].rotations.push_back(ofColumns);
    sides[0].rotations.push_back(ofRows);
  }
  double end = d[last] * ofColumns.cosine;
  d[last] = end * ofRows.cosine;
  e[last - 1] = end * ofRows.sine;
}

bool isNearlySingular(const Diagonals &matrix, Block block) {
  double least = std::abs(matrix.main[block.last]), most = least;
  for (Index i = block.first; i < block.last; ++i) {
    least = std::min(least, std::abs(matrix.main[i]));
    most = std::max({most, std::abs(matrix.main[i]), std::abs(matrix.beside[i])});
  }
  return least <= DBL_EPSILON * most;
}

} // namespace

bool diagonalizeTridiagonal(Diagonals &matrix, View<double> vectors) {
  return Iteration(matrix, sweepTridiagonal).run(std::array{vectors});
}

bool diagonalizeBidiagonal(Diagonals &matrix, View<double> left, View<double> right) {
  auto sweep = [](Diagonals &diagonals, Block block, Recordings &sides) {
    auto chosen = isNearlySingular(diagonals, block) ? sweepWithoutShift : sweepBidiagonal;
    chosen(diagonals, block, sides);
  };
  return Iteration(matrix, sweep).run(std::array{left, right});
}

} // namespace tenon::runtime::tuned
