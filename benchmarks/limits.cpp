// Measures this machine's f32 multiply-add peak and memory read bandwidth on all cores.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <thread>
#include <vector>

#ifdef __AVX512F__
constexpr int kLanes = 16;
#else
constexpr int kLanes = 8;
#endif
using Vector = float __attribute__((vector_size(4 * kLanes)));
constexpr int kChains = 12, kStreams = 4;
volatile float sink;

template <typename Work>
double bestSeconds(unsigned threads, Work work) {
  double best = 1e9;
  for (int round = 0; round < 9; ++round) {
    auto start = std::chrono::steady_clock::now();
    {
      std::vector<std::jthread> pool;
      for (unsigned t = 0; t < threads; ++t)
        pool.emplace_back(work, t);
    }
    best = std::min(
        best, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

void consume(const Vector &v) {
  for (int lane = 0; lane < kLanes; ++lane)
    sink = v[lane];
}

int main() {
  const unsigned threads = std::thread::hardware_concurrency();
  constexpr long kSteps = 40'000'000;
  double seconds = bestSeconds(threads, [](unsigned) {
    Vector chains[kChains], factor = Vector{} + sink;
    for (auto &chain : chains)
      chain = Vector{} + sink;
    for (long i = 0; i < kSteps; ++i)
#pragma unroll
      for (auto &chain : chains)
        chain = chain * factor + factor;
    for (auto &chain : chains)
      consume(chain);
  });
  std::printf("peak_gflops %.0f\n", 2e-9 * kLanes * kChains * kSteps * threads / seconds);

  constexpr size_t kPerStream = (128 << 20) / sizeof(Vector) + 67;
  std::vector<Vector> data(kPerStream * kStreams * threads, Vector{} + 1);
  seconds = bestSeconds(threads, [&](unsigned t) {
    Vector sums[kStreams] = {};
    const Vector *base = data.data() + t * kStreams * kPerStream;
    for (size_t i = 0; i < kPerStream; ++i)
      for (int s = 0; s < kStreams; ++s)
        sums[s] += base[s * kPerStream + i];
    for (auto &sum : sums)
      consume(sum);
  });
  std::printf("read_gb_per_s %.1f\n", 1e-9 * data.size() * sizeof(Vector) / seconds);
}
