#include "base/Fork.h"

#include <pthread.h>
#include <utility>

namespace tenon::base {
namespace {

// A fork is the writer. It goes first, or threads that compile in turn would keep it out for ever.
constexpr pthread_rwlock_t unlocked = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
pthread_rwlock_t gate = unlocked;
/// How many `DelayFork`s this thread is inside. Only the outermost holds the gate.
thread_local int delays = 0;
/// One more in a child than in its parent.
uint32_t generation = 1;

void beforeFork() { pthread_rwlock_wrlock(&gate); }
void inParent() { pthread_rwlock_unlock(&gate); }
void inChild() {
  gate = unlocked; // It may count waiting threads, which the child lacks.
  ++generation;
}

[[maybe_unused]] const int handlers = pthread_atfork(beforeFork, inParent, inChild);

} // namespace

DelayFork::DelayFork() {
  if (delays++ == 0)
    pthread_rwlock_rdlock(&gate);
}

DelayFork::~DelayFork() {
  if (--delays == 0)
    pthread_rwlock_unlock(&gate);
}

AllowFork::AllowFork() : suspended(std::exchange(delays, 0)) {
  if (suspended)
    pthread_rwlock_unlock(&gate);
}

AllowFork::~AllowFork() {
  if (suspended)
    pthread_rwlock_rdlock(&gate);
  delays = suspended;
}

bool Mutex::try_lock() { return holder.exchange(generation) != generation; }

void Mutex::lock() {
  while (!try_lock()) {
    // The holder may be waiting for a fork, which would be waiting for this thread.
    AllowFork allowed;
    holder.wait(generation);
  }
}

void Mutex::unlock() {
  holder = 0;
  holder.notify_one();
}

} // namespace tenon::base
