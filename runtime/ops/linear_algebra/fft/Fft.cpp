// Chooses how to transform: many short signals in the lanes of vectors, and any others one at a
// time, by methods that make many short signals of each. All arithmetic is in f64.
#include "base/Fork.h"
#include "runtime/host/ThreadPool.h"
#include "runtime/ops/Arithmetic.h"
#include "runtime/ops/Ops.h"
#include "runtime/ops/linear_algebra/fft/Lanes.h"

#include <mutex>

namespace tenon::runtime {
namespace {

using namespace fft;
using Line = tuned::Matrix<Complex>;

/// Shares a long loop among the threads.
template <class Body>
void forEachElement(Index count, const Body &body) {
  constexpr Index perTask = 1 << 14;
  forEachTask(tuned::ceilDiv(count, perTask), [&](Index task) {
    for (Index j = task * perTask, end = std::min(j + perTask, count); j < end; ++j)
      body(j);
  });
}

/// The roots of unity of one order, each as the product of two from short tables.
class Roots {
public:
  explicit Roots(Index order) {
    for (Index k = 0; k < std::min(order, split); ++k)
      fine.push_back(rootOfUnity(k, order));
    for (Index k = 0; k < order; k += split)
      coarse.push_back(rootOfUnity(k, order));
  }

  Complex operator[](Index k) const { return multiply(coarse[k / split], fine[k % split]); }

private:
  static constexpr Index split = 1024;
  std::vector<Complex> coarse, fine;
};

/// Bailey's four steps. The signal is a matrix, whose columns and then whose rows are transformed.
class MatrixFft {
public:
  explicit MatrixFft(Index length)
      : rows(divisorNearRoot(length)), columns(length / rows), down(rows), across(columns),
        twiddles(length) {
    Roots roots(length);
    for (Index i = 0; i < rows; ++i)
      for (Index j = 0; j < columns; ++j)
        twiddles[i * columns + j] = roots[i * j];
  }

  /// Overwrites `signal` too.
  void transform(Complex *signal, Complex *spectrum) const {
    auto lines = [](Complex *data, Index length, Index stride, Index step) {
      return Signals{data, ElementType::C128, length, /*inner=*/1, stride, 0, step};
    };
    Signals ofColumns = lines(signal, rows, 1, columns);
    down.transform(columns, ofColumns, ofColumns, /*isInverse=*/false);
    forEachElement(rows * columns, [&](Index j) { signal[j] = multiply(signal[j], twiddles[j]); });
    across.transform(rows, lines(signal, columns, columns, 1), lines(spectrum, columns, 1, rows),
                     /*isInverse=*/false);
  }

private:
  static Index divisorNearRoot(Index length) {
    auto divisor = Index(std::sqrt(length));
    while (length % divisor != 0)
      --divisor;
    return divisor;
  }

  Index rows, columns;
  LaneFft down, across;
  std::vector<Complex> twiddles;
};

/// Bluestein's algorithm: a transform of any length is a convolution with a chirp.
class ChirpFft {
public:
  explicit ChirpFft(Index length)
      : size(smoothSize(2 * length - 1)), plan(size), chirp(length), filter(size) {
    Roots roots(2 * length);
    std::vector<Complex> taps(size);
    for (Index j = 0; j < length; ++j) {
      chirp[j] = roots[Index(__int128(j) * j % (2 * __int128(length)))];
      taps[j] = taps[(size - j) % size] = std::conj(chirp[j]) / double(size);
    }
    plan.transform(taps.data(), filter.data());
  }

  void transform(const Complex *signal, Complex *spectrum) const {
    Index length = std::ssize(chirp);
    Line first(size, 1), second(size, 1);
    Complex *x = first.data, *y = second.data;
    forEachElement(size, [&](Index j) { x[j] = j < length ? multiply(signal[j], chirp[j]) : 0; });
    plan.transform(x, y);
    // Between two conjugations, the forward transform is the inverse one.
    forEachElement(size, [&](Index j) { y[j] = std::conj(multiply(y[j], filter[j])); });
    plan.transform(y, x);
    forEachElement(length, [&](Index j) { spectrum[j] = multiply(std::conj(x[j]), chirp[j]); });
  }

private:
  /// The next multiple of 64 that has only the factors 2, 3 and 5, whose passes are the quickest.
  static Index smoothSize(Index least) {
    auto best = Index(std::bit_ceil(uint64_t(least)));
    for (Index fives = 64; fives < best; fives *= 5)
      for (Index odd = fives; odd < best; odd *= 3)
        best = std::min(best, odd * Index(std::bit_ceil(uint64_t(tuned::ceilDiv(least, odd)))));
    return best;
  }

  Index size;
  MatrixFft plan;
  std::vector<Complex> chirp, filter;
};

/// Gives `body` the elements of one signal, as their own type.
template <class Body>
void withElements(const Signals &signals, Index number, const Body &body) {
  Index start = signals.start(number);
  if (signals.type == ElementType::F32)
    body(static_cast<float *>(signals.data) + start);
  else if (signals.type == ElementType::F64)
    body(static_cast<double *>(signals.data) + start);
  else if (signals.type == ElementType::C64)
    body(static_cast<std::complex<float> *>(signals.data) + start);
  else
    body(static_cast<Complex *>(signals.data) + start);
}

/// Gives a plan for one forward transform of complex<f64> the interface of `LaneFft`.
template <class Plan>
class OneByOne {
public:
  explicit OneByOne(Index length) : length(length), plan(length) {}

  void transform(Index count, const Signals &from, const Signals &to, bool isInverse) const {
    double sign = isInverse ? -1 : 1, scale = isInverse ? 1 / double(length) : 1;
    forEachTask(count, [&](Index number) {
      Line signal(length, 1), spectrum(length, 1);
      withElements(from, number, [&](const auto *elements) {
        forEachElement(length, [&](Index j) {
          bool isMirrored = j >= from.length;
          Complex z(elements[(isMirrored ? length - j : j) * from.step]);
          signal.data[j] = {z.real(), z.imag() * (isMirrored ? -sign : sign)};
        });
      });
      plan.transform(signal.data, spectrum.data);
      withElements(to, number, [&]<class T>(T *elements) {
        forEachElement(to.length, [&](Index j) {
          Complex z(spectrum.data[j].real() * scale, spectrum.data[j].imag() * scale * sign);
          if constexpr (std::floating_point<T>)
            elements[j * to.step] = T(z.real());
          else
            elements[j * to.step] = T(z);
        });
      });
    });
  }

private:
  Index length;
  Plan plan;
};

/// Along the second dimension of a tensor.
Signals signalsOf(const TensorType &type, void *data) {
  Index length = type.shape[1], inner = type.rank() > 2 ? type.shape[2] : 1;
  return {data, type.element, length, inner, length * inner, /*innerStride=*/1, /*step=*/inner};
}

template <class Plan>
Routine routineWith(Index length, const Signature &signature, bool isInverse) {
  // Made by the first run, which has passed the limit on memory.
  struct Lazy {
    Mutex mutex;
    std::unique_ptr<Plan> plan;
  };
  return [=, input = signature.inputs[0], output = signature.outputs[0],
          lazy = std::make_shared<Lazy>()](void *const *buffers) {
    if (std::lock_guard lock(lazy->mutex); !lazy->plan)
      lazy->plan = std::make_unique<Plan>(length);
    lazy->plan->transform(output.size() / output.shape[1], signalsOf(input, buffers[0]),
                          signalsOf(output, buffers[1]), isInverse);
  };
}

} // namespace

Routine prepareFft(const Signature &signature, bool isInverse) {
  const TensorType &output = signature.outputs[0];
  Index length = std::max(signature.inputs[0].shape[1], output.shape[1]);
  // The most that a plan and one transform take, which is for a chirp.
  constexpr double bytesPerPoint = 300;
  signature.workspaceBytes = bytesPerPoint * double(length);
  if (!LaneFft::suits(length))
    return routineWith<OneByOne<ChirpFft>>(length, signature, isInverse);
  // Long signals in lanes outgrow the cache, and a few leave most lanes idle.
  constexpr Index longest = 1 << 13, longestOfFew = 1 << 9, few = 2;
  if (length > (output.size() / output.shape[1] <= few ? longestOfFew : longest))
    return routineWith<OneByOne<MatrixFft>>(length, signature, isInverse);
  return routineWith<LaneFft>(length, signature, isInverse);
}

} // namespace tenon::runtime
