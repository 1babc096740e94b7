#include "tools/tenon/Exit.h"

#include "base/Error.h"

#include "llvm/Support/ErrorHandling.h"

#include <cstring>
#include <system_error>
#include <tuple>
#include <unistd.h>

namespace tenon::cli {

/// Safe in a signal's handler.
[[noreturn]] static void crash(const char *what, const char *detail) {
  for (const char *text : {"tenon: internal error: ", what, detail, "\n"})
    std::ignore = write(STDERR_FILENO, text, std::strlen(text));
  _exit(OwnFault);
}

void reportCrashes() {
  // A stack of its own, in case the crash is an overflow.
  static char memory[1 << 16];
  stack_t stack{.ss_sp = memory, .ss_flags = 0, .ss_size = sizeof memory};
  sigaltstack(&stack, nullptr);
  struct sigaction action{};
  action.sa_flags = SA_ONSTACK;
  action.sa_handler = [](int number) { crash("crashed with SIG", sigabbrev_np(number)); };
  for (int number : crashSignals)
    sigaction(number, &action, nullptr);
  // Left to itself, LLVM exits with 1.
  llvm::install_fatal_error_handler(
      [](void *, const char *reason, bool) { crash("LLVM: ", reason); });
}

bool isExpected(const std::exception &error) {
  return dynamic_cast<const base::Error *>(&error) ||
         dynamic_cast<const std::bad_alloc *>(&error) ||
         dynamic_cast<const std::system_error *>(&error);
}

} // namespace tenon::cli
