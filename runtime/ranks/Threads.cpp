#include "runtime/ranks/Threads.h"

#include "base/Interrupt.h"
#include "runtime/Base.h"

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <thread>
#include <utility>

namespace tenon::runtime {
namespace {

thread_local const ThreadRank *ownThreadRank = nullptr;

/// What the ranks of one run share. Sending never waits, so no order of exchanges can block.
class Mailboxes {
public:
  explicit Mailboxes(int ranks) : hasEnded(ranks) {}

  void send(int source, int target, const Buffer &message) {
    std::lock_guard lock(mutex);
    messages[{source, target}].push_back(message);
    changed.notify_all();
  }

  void receive(int source, int target, void *output, size_t bytes) {
    std::unique_lock lock(mutex);
    std::deque<Buffer> &queue = messages[{source, target}];
    waitUntil(lock, [&] { return !queue.empty() || hasEnded[source]; });
    if (queue.empty())
      fail("rank ", source, " has ended, but rank ", target, " still needs it");
    Buffer message = std::move(queue.front());
    queue.pop_front();
    lock.unlock();
    if (message.size() != bytes)
      fail("ranks ", source, " and ", target, " meet at exchanges of different sizes");
    std::ranges::copy(message.span(), static_cast<std::byte *>(output));
  }

  void end(int rank) {
    std::lock_guard lock(mutex);
    hasEnded[rank] = true;
    changed.notify_all();
  }

  void waitForAll() {
    std::unique_lock lock(mutex);
    waitUntil(lock, [&] { return std::ranges::count(hasEnded, false) == 0; });
  }

  /// Runs `body`, and stops all ranks if it throws.
  void attempt(const std::function<void()> &body) {
    try {
      body();
    } catch (...) {
      std::lock_guard lock(mutex);
      if (!isStopped.exchange(true))
        firstError = std::current_exception();
      changed.notify_all();
    }
  }

  std::atomic<bool> isStopped;
  std::exception_ptr firstError;

private:
  void waitUntil(std::unique_lock<std::mutex> &lock, const std::function<bool()> &isReady) {
    using namespace std::chrono_literals;
    while (!changed.wait_for(lock, 100ms, [&] { return isStopped || isReady(); })) {
      lock.unlock();
      require(!isInterrupted(), interruptedMessage);
      lock.lock();
    }
    require(!isStopped, interruptedMessage);
  }

  std::mutex mutex;
  std::condition_variable changed;
  /// By source and target.
  std::map<std::pair<int, int>, std::deque<Buffer>> messages;
  std::vector<bool> hasEnded;
};

class ThreadTransport final : public Transport {
public:
  ThreadTransport(Mailboxes &mailboxes, int self) : mailboxes(mailboxes), self(self) {}

  void allGather(Group group, const void *input, void *output, size_t bytes) override {
    Buffer message = pack(input, bytes);
    for (int target : group)
      mailboxes.send(self, target, message);
    receiveFromEach(group, output, bytes);
  }

  void allToAll(Group group, const void *input, void *output, size_t bytes) override {
    Buffer rows = pack(input, bytes * group.size());
    for (size_t row = 0; row < group.size(); ++row)
      mailboxes.send(self, group[row], rows.slice(row * bytes, bytes));
    receiveFromEach(group, output, bytes);
  }

  void broadcast(Group group, int root, void *data, size_t bytes) override {
    if (group[root] != self)
      return mailboxes.receive(group[root], self, data, bytes);
    Buffer message = pack(data, bytes);
    for (int target : group)
      if (target != self)
        mailboxes.send(self, target, message);
  }

  void sendAndReceive(int target, const void *input, int source, void *output,
                      size_t bytes) override {
    if (target != nobody)
      mailboxes.send(self, target, pack(input, bytes));
    if (source != nobody)
      mailboxes.receive(source, self, output, bytes);
  }

private:
  static Buffer pack(const void *data, size_t bytes) {
    Buffer message = Buffer::recycle(bytes);
    std::copy_n(static_cast<const std::byte *>(data), bytes, message.data());
    return message;
  }

  void receiveFromEach(Group group, void *output, size_t bytes) {
    for (size_t row = 0; row < group.size(); ++row)
      mailboxes.receive(group[row], self, static_cast<std::byte *>(output) + row * bytes, bytes);
  }

  Mailboxes &mailboxes;
  int self;
};

} // namespace

const ThreadRank *threadRank() { return ownThreadRank; }

void runOnThreads(int ranks, const std::function<void(int rank)> &body) {
  if (ranks == 1)
    return body(0);
  Mailboxes mailboxes(ranks);
  auto runRank = [&](int rank) {
    ThreadTransport transport(mailboxes, rank);
    ThreadRank self{rank, ranks, transport};
    const ThreadRank *outer = std::exchange(ownThreadRank, &self);
    InterruptWhen stopping(mailboxes.isStopped);
    mailboxes.attempt([&] { body(rank); });
    ownThreadRank = outer;
    mailboxes.end(rank);
  };
  {
    std::vector<std::jthread> others;
    mailboxes.attempt([&] {
      for (int rank = 1; rank < ranks; ++rank)
        others.emplace_back(runRank, rank);
      runRank(0);
      // Only this thread hears of Ctrl-C.
      mailboxes.waitForAll();
    });
  }
  if (mailboxes.firstError)
    std::rethrow_exception(mailboxes.firstError);
}

} // namespace tenon::runtime
