// What lets a child of `fork` go on, although it has only one of its parent's threads.
//
// Whatever the other threads were in the middle of stays half done in the child. So a fork waits
// for work that must not be left so (`DelayFork`), and a lock that is held for longer is taken over
// from the thread that is gone (`Mutex`).
#pragma once

#include <atomic>
#include <cstdint>

namespace tenon::base {

/// While one exists, a fork by another thread waits. They nest. Its scope must not wait for
/// anything that the forking thread may hold, such as Python's GIL, except under `AllowFork`.
class DelayFork {
public:
  DelayFork();
  DelayFork(const DelayFork &) = delete;
  ~DelayFork();
};

/// Suspends this thread's `DelayFork`s, at a point where it leaves nothing shared half done.
class AllowFork {
public:
  AllowFork();
  AllowFork(const AllowFork &) = delete;
  ~AllowFork();

private:
  int suspended;
};

/// A mutex that is free in a child, whoever held it in the parent. Waiting for it allows a fork.
class Mutex {
public:
  bool try_lock();
  void lock();
  void unlock();

private:
  /// The generation of the process that holds it, or 0.
  std::atomic<uint32_t> holder;
};

} // namespace tenon::base
