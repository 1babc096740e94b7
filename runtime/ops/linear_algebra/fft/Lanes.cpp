#include "runtime/ops/linear_algebra/fft/Lanes.h"

#include "runtime/host/ThreadPool.h"
#include "runtime/ops/linear_algebra/tuned/Vectors.h"

#include <numbers>

#pragma clang fp contract(fast)

namespace tenon::runtime::fft {
namespace {

using namespace tuned;
using Pass = LaneFft::Pass;

/// Fours first. What is left over has no small factor.
std::vector<Index> radicesOf(Index length) {
  std::vector<Index> radices;
  for (; length % 4 == 0; length /= 4)
    radices.push_back(4);
  for (Index factor = 2; factor <= LaneFft::largestFactor; ++factor)
    for (; length % factor == 0; length /= factor)
      radices.push_back(factor);
  if (length > 1)
    radices.push_back(length);
  return radices;
}

TENON_VECTOR_CODE_BEGIN

/// One complex number of each signal.
template <class Vector>
struct Point {
  Point operator+(const Point &other) const { return {re + other.re, im + other.im}; }
  Point operator-(const Point &other) const { return {re - other.re, im - other.im}; }
  Point operator*(double factor) const { return {re * factor, im * factor}; }
  Point operator*(const Complex &w) const {
    return {re * w.real() - im * w.imag(), re * w.imag() + im * w.real()};
  }
  Point timesI() const { return {-im, re}; }

  Vector re, im;
};

/// A transform of `radix` points. For an odd one, the results `q` and `radix - q` share their sums.
template <class Point>
void butterfly(Index radix, const Complex *roots, const Point *x, Point *y) {
  if (radix == 2) {
    y[0] = x[0] + x[1];
    y[1] = x[0] - x[1];
    return;
  }
  if (radix == 4) {
    Point even = x[0] - x[2], odd = (x[1] - x[3]).timesI();
    y[0] = (x[0] + x[2]) + (x[1] + x[3]);
    y[1] = even - odd;
    y[2] = (x[0] + x[2]) - (x[1] + x[3]);
    y[3] = even + odd;
    return;
  }
  y[0] = x[0];
  for (Index q = 1; 2 * q < radix; ++q) {
    y[0] = y[0] + (x[q] + x[radix - q]);
    Point even = x[0] + (x[1] + x[radix - 1]) * roots[q].real();
    Point odd = (x[1] - x[radix - 1]) * roots[q].imag();
    for (Index p = 2, power = q; 2 * p < radix; ++p) {
      power += power + q < radix ? q : q - radix;
      even = even + (x[p] + x[radix - p]) * roots[power].real();
      odd = odd + (x[p] - x[radix - p]) * roots[power].imag();
    }
    y[q] = even + odd.timesI();
    y[radix - q] = even - odd.timesI();
  }
}

/// For all blocks among `count` points. A `knownRadix` other than 0 keeps them in registers.
template <Index knownRadix, class Point>
void runPassOf(const Pass &pass, Point *points, Index count) {
  constexpr Index most = knownRadix ? knownRadix : LaneFft::largestFactor;
  const Index radix = knownRadix ? knownRadix : pass.radix, stride = pass.length / radix;
  const Complex *roots = pass.roots.data(), *twiddles = pass.twiddles.data();
  for (Point *block = points; block < points + count; block += radix * stride)
    for (Index j = 0; j < stride; ++j) {
      Point x[most], y[most];
      for (Index p = 0; p < radix; ++p)
        x[p] = block[j + p * stride];
      butterfly(radix, roots, x, y);
      block[j] = y[0];
      for (Index q = 1; q < radix; ++q)
        block[j + q * stride] = j == 0 ? y[q] : y[q] * twiddles[j * (radix - 1) + q - 1];
    }
}

template <class Point>
void runPass(const Pass &pass, Point *points, Index count) {
  switch (pass.radix) {
  case 2:
    return runPassOf<2>(pass, points, count);
  case 3:
    return runPassOf<3>(pass, points, count);
  case 4:
    return runPassOf<4>(pass, points, count);
  case 5:
    return runPassOf<5>(pass, points, count);
  default:
    return runPassOf<0>(pass, points, count);
  }
}

/// The signals of one vector. After the last of all signals, that one is repeated.
template <class Simd>
class Group {
public:
  using Vector = Simd::Vector;
  static constexpr Index lanes = Simd::lanes;

  Group(const LaneFft &plan, void *scratch, Index first, Index last, bool isInverse)
      : plan(plan), points(static_cast<Point<Vector> *>(scratch)), first(first), last(last),
        // Between two conjugations, the forward transform is the inverse one.
        sign(isInverse ? -1 : 1), scale(isInverse ? 1 / double(plan.length) : 1) {}

  void run(const Signals &from, const Signals &to) {
    withLayout(from, [&]<class Real, Index parts>(auto lines) { load<Real, parts>(from, lines); });
    for (Index j = from.length; j < plan.length; ++j)
      points[j] = {points[plan.length - j].re, -points[plan.length - j].im};
    runPasses();
    withLayout(to, [&]<class Real, Index parts>(auto lines) { store<Real, parts>(to, lines); });
  }

private:
  template <class Real>
  using Lines = std::array<Real *, lanes>;

  /// Gives `body` the type of the reals, how many make an element, and where each signal begins.
  template <class Body>
  void withLayout(const Signals &signals, const Body &body) {
    auto as = [&]<class Real, Index parts> {
      Lines<Real> lines;
      for (Index lane = 0; lane < lanes; ++lane)
        lines[lane] =
            static_cast<Real *>(signals.data) + parts * signals.start(std::min(first + lane, last));
      body.template operator()<Real, parts>(lines);
    };
    if (signals.type == ElementType::F32)
      as.template operator()<float, 1>();
    else if (signals.type == ElementType::F64)
      as.template operator()<double, 1>();
    else if (signals.type == ElementType::C64)
      as.template operator()<float, 2>();
    else
      as.template operator()<double, 2>();
  }

  template <class Real>
  static bool areSideBySide(const Lines<Real> &lines, Index parts) {
    bool are = true;
    for (Index lane = 1; lane < lanes; ++lane)
      are &= lines[lane] == lines[0] + lane * parts;
    return are;
  }

  /// Signals whose elements are adjacent are transposed in registers, and signals that lie side by
  /// side are loaded as they are. Whatever is left goes lane by lane.
  template <class Real, Index parts>
  void load(const Signals &from, const Lines<Real> &lines) {
    auto set = [&](Index j, Vector re, Vector im) { points[j] = {re, parts == 2 ? im * sign : 0}; };
    Index j = 0, length = from.length, step = from.step * parts;
    for (; step == parts && j + lanes / parts <= length; j += lanes / parts) {
      std::array<Vector, lanes> square;
#pragma unroll
      for (Index lane = 0; lane < lanes; ++lane)
        square[lane] = Simd::load(lines[lane] + j * parts);
      Simd::transpose(square);
#pragma unroll
      for (Index k = 0; k < lanes / parts; ++k)
        set(j + k, square[k * parts], square[k * parts + parts - 1]);
    }
    for (bool isWhole = areSideBySide(lines, parts); isWhole && j < length; ++j) {
      Vector low = Simd::load(lines[0] + j * step);
      auto [re, im] =
          Simd::deinterleave(low, Simd::load(lines[0] + j * step + (parts - 1) * lanes));
      set(j, parts == 2 ? re : low, im);
    }
    for (; j < length; ++j) {
      Vector re = 0, im = 0;
#pragma unroll
      for (Index lane = 0; lane < lanes; ++lane) {
        re[lane] = lines[lane][j * step];
        im[lane] = lines[lane][j * step + parts - 1];
      }
      set(j, re, im);
    }
  }

  template <class Real, Index parts>
  void store(const Signals &to, const Lines<Real> &lines) {
    auto get = [&, positions = plan.positions.data()](Index j, Index part) {
      return part == 0 ? points[positions[j]].re * scale : points[positions[j]].im * (scale * sign);
    };
    Index j = 0, length = to.length, step = to.step * parts;
    for (; step == parts && j + lanes / parts <= length; j += lanes / parts) {
      std::array<Vector, lanes> square;
#pragma unroll
      for (Index k = 0; k < lanes; ++k)
        square[k] = get(j + k / parts, k % parts);
      Simd::transpose(square);
#pragma unroll
      for (Index lane = 0; lane < lanes; ++lane)
        Simd::store(lines[lane] + j * parts, square[lane]);
    }
    for (bool isWhole = areSideBySide(lines, parts); isWhole && j < length; ++j) {
      std::array<Vector, 2> mixed = Simd::interleave(get(j, 0), get(j, 1));
      for (Index part = 0; part < parts; ++part)
        Simd::store(lines[0] + j * step + part * lanes, parts == 2 ? mixed[part] : get(j, 0));
    }
    for (; j < length; ++j)
      for (Index part = 0; part < parts; ++part) {
        Vector value = get(j, part);
#pragma unroll
        for (Index lane = 0; lane < lanes; ++lane)
          lines[lane][j * step + part] = Real(value[lane]);
      }
  }

  /// Each leaf of the recursion takes all its passes at once. A pass over a longer block runs when
  /// its first leaf comes.
  void runPasses() {
    constexpr Index leafBytes = 16 << 10;
    Index leaf = plan.length;
    for (const Pass &pass : plan.passes)
      if (leaf * Index{sizeof *points} > leafBytes)
        leaf /= pass.radix;
    for (Index start = 0; start < plan.length; start += leaf)
      for (const Pass &pass : plan.passes)
        if (start % pass.length == 0)
          runPass(pass, points + start, std::max(leaf, pass.length));
  }

  const LaneFft &plan;
  Point<Vector> *points;
  Index first, last;
  double sign, scale;
};

/// For the signals `[begin, end)`.
inline auto transforming(const LaneFft &plan, void *scratch, Index begin, Index end,
                         const Signals &from, const Signals &to, bool isInverse) {
  return [=, &plan]<class Simd>(Simd) {
    for (Index first = begin; first < end; first += Simd::lanes)
      Group<Simd>(plan, scratch, first, end - 1, isInverse).run(from, to);
  };
}

TENON_VECTOR_CODE_END

} // namespace

Complex rootOfUnity(Index k, Index n) {
  // Whole quarter turns are taken out exactly.
  Index quarters = (8 * (k % n) + n) / (2 * n);
  long double rest = std::numbers::pi_v<long double> / 2 * (4 * (k % n) - quarters * n) / n;
  Complex root(double(std::cos(rest)), -double(std::sin(rest)));
  for (; quarters > 0; --quarters)
    root = {root.imag(), -root.real()};
  return root;
}

bool LaneFft::suits(Index length) {
  return length == 1 || radicesOf(length).back() <= largestFactor;
}

LaneFft::LaneFft(Index length) : length(length), positions(length) {
  Index block = length;
  for (Index radix : radicesOf(length)) {
    Pass &pass = passes.emplace_back();
    pass.length = block;
    pass.radix = radix;
    Index done = length / block;
    block /= radix;
    for (Index q = 0; q < radix; ++q)
      pass.roots.push_back(rootOfUnity(q, radix));
    for (Index j = 0; j < block; ++j)
      for (Index q = 1; q < radix; ++q)
        pass.twiddles.push_back(rootOfUnity(j * q, pass.length));
    for (Index k = 0; k < length; ++k)
      positions[k] += k / done % radix * block;
  }
}

void LaneFft::transform(Index count, const Signals &from, const Signals &to, bool isInverse) const {
  // A task has whole vectors of signals, and takes some ten microseconds.
  constexpr Index leastPoints = 1 << 13;
  Index perTask = ceilDiv(leastPoints, length * mostLanes) * mostLanes;
  forEachTask(ceilDiv(count, perTask), [&](Index task) {
    // Each thread keeps its own, which is then in its cache.
    thread_local Buffer scratch;
    if (size_t bytes = length * mostLanes * sizeof(Complex); scratch.size() < bytes)
      scratch = Buffer::allocate(bytes);
    Index begin = task * perTask, end = std::min(begin + perTask, count);
    withVectors(transforming(*this, scratch.data(), begin, end, from, to, isInverse));
  });
}

} // namespace tenon::runtime::fft
