// Loops on vectors of f64, written once and compiled for each width that a CPU may have:
//
//   withVectors([&]<class Simd>(Simd) { Simd::store(to, Simd::load(from) * 2); });
//
// The lambda, and all that it calls with vectors, must stand between the two macros below. That
// inlines them into a function that is compiled for the CPU.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <utility>

#define TENON_VECTOR_CODE_BEGIN                                                                    \
  _Pragma("clang attribute push(__attribute__((always_inline)), apply_to = function)")
#define TENON_VECTOR_CODE_END _Pragma("clang attribute pop")

// No vector is ever passed in a call, so how it would be does not matter.
#pragma clang diagnostic ignored "-Wpsabi"

namespace tenon::runtime::tuned {

TENON_VECTOR_CODE_BEGIN

template <int laneCount, int registerCount>
struct Vectors {
  static constexpr int lanes = laneCount, registers = registerCount;
  template <class Scalar>
  using Of = Scalar __attribute__((ext_vector_type(laneCount)));
  using Vector = Of<double>;
  using Mask = Of<bool>;

  /// From f32 or f64.
  template <class Scalar>
  static Vector load(const Scalar *from) {
    Of<Scalar> stored;
    std::memcpy(&stored, from, sizeof stored);
    return __builtin_convertvector(stored, Vector);
  }

  template <class Scalar>
  static void store(Scalar *to, Vector value) {
    auto stored = __builtin_convertvector(value, Of<Scalar>);
    std::memcpy(to, &stored, sizeof stored);
  }

  /// The first `count` lanes, and zeros. The count may be negative, or more than there are.
  static Vector load(const double *from, int64_t count) {
    return count >= lanes ? load(from) : __builtin_masked_load(first(count), from, Vector(0));
  }

  static void store(double *to, Vector value, int64_t count) {
    if (count >= lanes)
      store(to, value);
    else
      __builtin_masked_store(first(count), value, to);
  }

  /// Lane `i` is lane `source(i)` of `low` followed by `high`.
  template <class Source>
  static Vector shuffle(Vector low, Vector high, Source source) {
    return shuffleLanes(low, high, source, std::make_integer_sequence<int, lanes>());
  }

  /// The lanes of two vectors in turn.
  static std::array<Vector, 2> interleave(Vector even, Vector odd) {
    return {shuffle(even, odd, [](int i) { return i / 2 + i % 2 * lanes; }),
            shuffle(even, odd, [](int i) { return (lanes + i) / 2 + i % 2 * lanes; })};
  }

  static std::array<Vector, 2> deinterleave(Vector low, Vector high) {
    return {shuffle(low, high, [](int i) { return 2 * i; }),
            shuffle(low, high, [](int i) { return 2 * i + 1; })};
  }

  static void transpose(std::array<Vector, laneCount> &rows) {
#pragma unroll
    for (int done = 1; done < lanes; done *= 2) {
      std::array<Vector, laneCount> before = rows;
#pragma unroll
      for (int i = 0; i < lanes / 2; ++i) {
        auto [low, high] = interleave(before[i], before[i + lanes / 2]);
        rows[2 * i] = low;
        rows[2 * i + 1] = high;
      }
    }
  }

  // For vectors of complex numbers, whose parts alternate.

  static Vector conjugate(Vector z) {
    return shuffle(z, -z, [](int i) { return i + i % 2 * lanes; });
  }
  static Vector timesI(Vector z) {
    return shuffle(z, -z, [](int i) { return i % 2 ? i - 1 : lanes + i + 1; });
  }

  static double sum(Vector x) {
#pragma unroll
    for (int done = 1; done < lanes; done *= 2) {
      auto [even, odd] = deinterleave(x, x);
      x = even + odd;
    }
    return x[0];
  }

private:
  static Mask first(int64_t count) {
    Of<int64_t> numbers;
#pragma unroll
    for (int i = 0; i < lanes; ++i)
      numbers[i] = i;
    return __builtin_convertvector(numbers < count, Mask);
  }

  template <class Source, int... lane>
  static Vector shuffleLanes(Vector low, Vector high, Source, std::integer_sequence<int, lane...>) {
    return __builtin_shufflevector(low, high, Source()(lane)...);
  }
};

TENON_VECTOR_CODE_END

inline constexpr int mostLanes = 8;

#ifdef __x86_64__

template <class Body>
[[gnu::target("arch=x86-64-v4"), clang::min_vector_width(512)]] void withAvx512(const Body &body) {
  body(Vectors<8, 32>());
}

template <class Body>
[[gnu::target("arch=x86-64-v3")]] void withAvx2(const Body &body) {
  body(Vectors<4, 16>());
}

template <class Body>
[[gnu::noinline]] void withSse2(const Body &body) {
  body(Vectors<2, 16>());
}

template <class Body>
void withVectors(const Body &body) {
  if (__builtin_cpu_supports("x86-64-v4"))
    withAvx512(body);
  else if (__builtin_cpu_supports("x86-64-v3"))
    withAvx2(body);
  else
    withSse2(body);
}

#else

template <class Body>
void withVectors(const Body &body) {
  body(Vectors<2, 32>());
}

#endif

} // namespace tenon::runtime::tuned
