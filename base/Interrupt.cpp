#include "base/Interrupt.h"

#include "base/Fork.h"

#include <atomic>
#include <cstdint>
#include <ctime>
#include <utility>

namespace tenon::base {

static std::atomic<bool (*)()> hostCheck;
static thread_local const std::atomic<bool> *stopFlag = nullptr;

InterruptWhen::InterruptWhen(const std::atomic<bool> &flag)
    : outer(std::exchange(stopFlag, &flag)) {}
InterruptWhen::~InterruptWhen() { stopFlag = outer; }

void setInterruptCheck(bool (*check)()) { hostCheck = check; }

bool isInterrupted() {
  if (stopFlag && *stopFlag)
    return true;
  bool (*check)() = hostCheck.load(std::memory_order_relaxed);
  if (!check)
    return false;
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  int64_t tenth = now.tv_sec * 10 + now.tv_nsec / 100'000'000;
  thread_local int64_t lastAsked = 0;
  if (std::exchange(lastAsked, tenth) == tenth)
    return false;
  AllowFork allowed; // The check may wait for a lock that a forking thread holds.
  return check();
}

} // namespace tenon::base
