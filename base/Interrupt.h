// Lets the program that hosts Tenon end a long compile or loop, as Python does on Ctrl-C.
#pragma once

#include <atomic>

namespace tenon::base {

/// `check` is called on the threads that compile or run, and says whether that thread is to stop.
void setInterruptCheck(bool (*check)());

/// Cheap enough for each iteration of a loop: it asks the host a few times a second. Another
/// thread's fork goes ahead then, so call it only where nothing shared is half done.
bool isInterrupted();

/// While one exists, its thread is also interrupted once `flag` is true.
class InterruptWhen {
public:
  explicit InterruptWhen(const std::atomic<bool> &flag);
  InterruptWhen(const InterruptWhen &) = delete;
  ~InterruptWhen();

private:
  const std::atomic<bool> *outer;
};

inline constexpr char interruptedMessage[] = "interrupted";

} // namespace tenon::base
