// The CPU features that a native library may need: those that LLVM uses without being asked to.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace tenon {

struct CpuFeature {
  enum Register : uint8_t { Eax, Ebx, Ecx, Edx };
  /// The bits of XCR0 by which the system says that it saves the feature's registers.
  enum State : uint32_t { Base = 0, Ymm = 0x6, Zmm = 0xe6, Apx = 1 << 19 };

  std::string_view name;  // LLVM's.
  uint32_t leaf, subleaf; // Where CPUID reports it.
  Register reg;
  int bit;
  State state = Base;
};

inline constexpr auto cpuFeatures = [] {
  using enum CpuFeature::Register;
  using enum CpuFeature::State;
  constexpr uint32_t extended = 0x80000001;
  return std::to_array<CpuFeature>({
      {"sse2", 1, 0, Edx, 26},
      {"sse3", 1, 0, Ecx, 0},
      {"ssse3", 1, 0, Ecx, 9},
      {"sse4.1", 1, 0, Ecx, 19},
      {"sse4.2", 1, 0, Ecx, 20},
      {"sse4a", extended, 0, Ecx, 6},
      {"movbe", 1, 0, Ecx, 22},
      {"popcnt", 1, 0, Ecx, 23},
      {"lzcnt", extended, 0, Ecx, 5},
      {"tbm", extended, 0, Ecx, 21},
      {"bmi", 7, 0, Ebx, 3},
      {"bmi2", 7, 0, Ebx, 8},
      {"gfni", 7, 0, Ecx, 8},
      {"avx", 1, 0, Ecx, 28, Ymm},
      {"avx2", 7, 0, Ebx, 5, Ymm},
      {"f16c", 1, 0, Ecx, 29, Ymm},
      {"fma", 1, 0, Ecx, 12, Ymm},
      {"fma4", extended, 0, Ecx, 16, Ymm},
      {"xop", extended, 0, Ecx, 11, Ymm},
      {"avxvnni", 7, 1, Eax, 4, Ymm},
      {"avxifma", 7, 1, Eax, 23, Ymm},
      {"avxvnniint8", 7, 1, Edx, 4, Ymm},
      {"avxneconvert", 7, 1, Edx, 5, Ymm},
      {"avxvnniint16", 7, 1, Edx, 10, Ymm},
      {"avx512f", 7, 0, Ebx, 16, Zmm},
      {"avx512dq", 7, 0, Ebx, 17, Zmm},
      {"avx512ifma", 7, 0, Ebx, 21, Zmm},
      {"avx512cd", 7, 0, Ebx, 28, Zmm},
      {"avx512bw", 7, 0, Ebx, 30, Zmm},
      {"avx512vl", 7, 0, Ebx, 31, Zmm},
      {"avx512vbmi", 7, 0, Ecx, 1, Zmm},
      {"avx512vbmi2", 7, 0, Ecx, 6, Zmm},
      {"avx512vnni", 7, 0, Ecx, 11, Zmm},
      {"avx512bitalg", 7, 0, Ecx, 12, Zmm},
      {"avx512vpopcntdq", 7, 0, Ecx, 14, Zmm},
      {"avx512fp16", 7, 0, Edx, 23, Zmm},
      {"avx512bf16", 7, 1, Eax, 5, Zmm},
      {"egpr", 7, 1, Edx, 21, Apx},
  });
}();

} // namespace tenon
