// A thread may flush subnormals to zero, round another way or trap, as after
// `torch.set_flush_denormal` or loading a library that was built with -ffast-math.
#pragma once

#include <cfenv>
#ifdef __x86_64__
#include <xmmintrin.h>
#endif

namespace tenon::base {

/// Gives this thread IEEE's default arithmetic for a scope. Threads that it starts inherit that.
class DefaultFloatMode {
public:
  DefaultFloatMode() {
    if (wasDefault)
      return;
    std::fegetenv(&callers);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatMode(const DefaultFloatMode &) = delete;
  ~DefaultFloatMode() {
    if (!wasDefault)
      std::fesetenv(&callers);
  }

private:
  /// Reads one register, since `fegetenv` alone takes longer than a tiny program.
  static bool isDefault() {
#ifdef __x86_64__
    return (_mm_getcsr() & ~_MM_EXCEPT_MASK) == _MM_MASK_MASK;
#else
    return __builtin_arm_rsr64("fpcr") == 0;
#endif
  }

  bool wasDefault = isDefault();
  std::fenv_t callers;
};

} // namespace tenon::base
