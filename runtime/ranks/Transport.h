// How ranks exchange bytes. The one for MPI is a library of its own, so that nothing else needs
// MPI.
#pragma once

#include <cstddef>
#include <span>

namespace tenon::runtime {

/// `group` lists ranks, this one among them. `bytes` is the size of what one gives one other.
class Transport {
public:
  using Group = std::span<const int>;
  static constexpr int nobody = -1;

  virtual void allGather(Group group, const void *input, void *output, size_t bytes) = 0;
  virtual void allToAll(Group group, const void *input, void *output, size_t bytes) = 0;
  /// `root` is a position in the group.
  virtual void broadcast(Group group, int root, void *data, size_t bytes) = 0;
  virtual void sendAndReceive(int target, const void *input, int source, void *output,
                              size_t bytes) = 0;

protected:
  ~Transport() = default;
};

class MpiTransport : public Transport {
public:
  /// The host program may have MPI of its own, and have ended it.
  virtual bool isOpen() = 0;
  virtual void close() = 0;
  /// Ends every rank.
  virtual void abort() = 0;

protected:
  ~MpiTransport() = default;
};

extern "C" MpiTransport *tenonOpenTransport();

} // namespace tenon::runtime
