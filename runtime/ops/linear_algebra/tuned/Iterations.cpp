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
constexpr Index stripVectors = 4;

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

/// The rotations that the columns of `vectors` still have to take.
class Recorder {
public:
  explicit Recorder(View<double> vectors) : vectors(vectors) {}

  /// There is one for each pair of neighbours in the sweep's block.
  void add(Rotation rotation) {
    if (vectors.rows > 0)
      rotations.push_back(rotation);
  }

  void endSweep(Block block) {
    // They should fit the core's cache beside a strip, and outweigh copying it.
    constexpr Index leastRotations = 1 << 14, leastSweeps = 32;
    if (vectors.rows > 0)
      sweeps.push_back(block);
    if (std::ssize(rotations) >= std::max(leastRotations, leastSweeps * vectors.columns))
      apply();
  }

  void apply() {
    constexpr Index stripRows = stripVectors * mostLanes;
    forEachTask(ceilDiv(vectors.rows, stripRows), [&](Index task) {
      Index rows = std::min(stripRows, vectors.rows - task * stripRows);
      View<double> own = vectors.someRows(task * stripRows, rows);
      Matrix<double> strip = Matrix<double>::zeros(stripRows, vectors.columns);
      Products<double>::copy(strip.someRows(0, rows), own);
      withVectors(rotating(strip, rows, sweeps, rotations.data()));
      Products<double>::copy(own, strip.someRows(0, rows));
    });
    sweeps.clear();
    rotations.clear();
  }

private:
  View<double> vectors;
  std::vector<Block> sweeps;
  std::vector<Rotation> rotations;
};

/// Calls `sweep` on the last block that is not yet diagonal, for as long as there is one.
template <class Sweep>
bool iterate(Diagonals &matrix, const Sweep &sweep) {
  auto &[d, e] = matrix;
  auto isNegligible = [&](Index i) {
    double neighbours = std::abs(d[i]) + std::abs(d[i + 1]);
    return std::abs(e[i]) <= DBL_EPSILON / 2 * std::max(neighbours, DBL_EPSILON);
  };
  // Two for each value are usual.
  Index sweepsLeft = 30 * std::ssize(d) + 100;
  for (Index last = std::ssize(d) - 1; last > 0;) {
    Index first = last;
    while (first > 0 && !isNegligible(first - 1))
      --first;
    if (first > 0)
      e[first - 1] = 0;
    if (first == last)
      --last;
    else if (sweepsLeft-- > 0)
      sweep(Block{first, last});
    else
      return false;
  }
  return true;
}

/// Shifted by the eigenvalue of the last two rows that is nearer to the last, as Wilkinson did.
void sweepTridiagonal(Diagonals &matrix, Block block, Recorder &vectors) {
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
    vectors.add(rotation);
  }
}

/// Golub and Kahan's step, shifted by the lesser singular value of the last two rows.
void sweepBidiagonal(Diagonals &matrix, Block block, Recorder &left, Recorder &right) {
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
    right.add(ofColumns);
    left.add(ofRows);
  }
}

/// Demmel and Kahan's step without a shift, which subtracts nothing. It moves a zero on the
/// diagonal to the end, and keeps tiny values accurate.
void sweepWithoutShift(Diagonals &matrix, Block block, Recorder &left, Recorder &right) {
  auto &[d, e] = matrix;
  auto [first, last] = block;
  Rotation ofColumns{1, 0}, ofRows{1, 0};
  for (Index i = first; i < last; ++i) {
    double length = 0;
    ofColumns = Rotation::zeroing(d[i] * ofColumns.cosine, e[i], length);
    if (i > first)
      e[i - 1] = ofRows.sine * length;
    ofRows = Rotation::zeroing(ofRows.cosine * length, d[i + 1] * ofColumns.sine, d[i]);
    right.add(ofColumns);
    left.add(ofRows);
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
  Recorder recorder(vectors);
  bool hasConverged = iterate(matrix, [&](Block block) {
    sweepTridiagonal(matrix, block, recorder);
    recorder.endSweep(block);
  });
  recorder.apply();
  return hasConverged;
}

bool diagonalizeBidiagonal(Diagonals &matrix, View<double> left, View<double> right) {
  Recorder ofLeft(left), ofRight(right);
  bool hasConverged = iterate(matrix, [&](Block block) {
    auto sweep = isNearlySingular(matrix, block) ? sweepWithoutShift : sweepBidiagonal;
    sweep(matrix, block, ofLeft, ofRight);
    ofLeft.endSweep(block);
    ofRight.endSweep(block);
  });
  ofLeft.apply();
  ofRight.apply();
  return hasConverged;
}

} // namespace tenon::runtime::tuned
