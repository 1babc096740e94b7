// libtenon-mpi.so. An error inside MPI ends every rank, which is its default.
#include "runtime/ranks/Transport.h"
#include "runtime/ranks/mpi/Startup.h"

#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <mpi.h>
#include <stdexcept>
#include <string>
#include <vector>

namespace tenon::runtime {
namespace {

/// A size as MPI takes it, whose counts are `int`.
struct Bytes {
  explicit Bytes(size_t size) : count(size <= INT_MAX ? int(size) : 1) {
    if (size <= INT_MAX)
      return;
    constexpr size_t chunk = 1 << 30;
    std::array types{MPI_DATATYPE_NULL, MPI_BYTE};
    MPI_Type_contiguous(chunk, MPI_BYTE, types.data());
    MPI_Type_create_struct(2, std::array{int(size / chunk), int(size % chunk)}.data(),
                           std::array{MPI_Aint{0}, MPI_Aint(size - size % chunk)}.data(),
                           types.data(), &type);
    MPI_Type_commit(&type);
    MPI_Type_free(types.data());
  }
  Bytes(const Bytes &) = delete;
  ~Bytes() {
    if (type != MPI_BYTE)
      MPI_Type_free(&type);
  }

  int count;
  MPI_Datatype type = MPI_BYTE;
};

/// Ranks in different branches may be at exchanges that do not match, and Open MPI writes all that
/// was sent before it finds that there was no room. So they compare these first.
struct Exchange {
  uint64_t kind, bytes;

  void requireSame(Exchange other, int rank) const {
    if (kind != other.kind || bytes != other.bytes)
      throw std::runtime_error("rank " + std::to_string(rank) +
                               " is at a collective of another kind, size or root");
  }
};
/// A broadcast adds its root.
constexpr uint64_t AllGather = 0, AllToAll = 1, Permute = 2, Broadcast = 3;

class Mpi final : public MpiTransport {
public:
  Mpi() {
    MPI_Initialized(&isBorrowed);
    if (!isBorrowed)
      startMpi();
    MPI_Comm_dup(MPI_COMM_WORLD, &world);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
  }

  void allGather(Group group, const void *input, void *output, size_t bytes) override {
    Bytes part(bytes);
    MPI_Allgather(input, part.count, part.type, output, part.count, part.type,
                  agreed(group, {AllGather, bytes}));
  }

  void allToAll(Group group, const void *input, void *output, size_t bytes) override {
    Bytes part(bytes);
    MPI_Alltoall(input, part.count, part.type, output, part.count, part.type,
                 agreed(group, {AllToAll, bytes}));
  }

  void broadcast(Group group, int root, void *data, size_t bytes) override {
    Bytes all(bytes);
    MPI_Bcast(data, all.count, all.type, root, agreed(group, {Broadcast + uint64_t(root), bytes}));
  }

  void sendAndReceive(int target, const void *input, int source, void *output,
                      size_t bytes) override {
    auto peer = [](int rank) { return rank == nobody ? MPI_PROC_NULL : rank; };
    Exchange own{Permute, bytes}, other = own;
    MPI_Sendrecv(&own, sizeof own, MPI_BYTE, peer(target), 0, &other, sizeof other, MPI_BYTE,
                 peer(source), 0, world, MPI_STATUS_IGNORE);
    own.requireSame(other, source);
    Bytes all(bytes);
    MPI_Sendrecv(input, all.count, all.type, peer(target), 0, output, all.count, all.type,
                 peer(source), 0, world, MPI_STATUS_IGNORE);
  }

  bool isOpen() override {
    int hasEnded = 0;
    MPI_Finalized(&hasEnded);
    return !hasEnded;
  }

  void close() override {
    if (!isBorrowed)
      MPI_Finalize();
  }

  void abort() override { MPI_Abort(world, 1); }

private:
  MPI_Comm agreed(Group group, Exchange own) {
    MPI_Comm members = of(group);
    std::vector<Exchange> all(group.size());
    MPI_Allgather(&own, sizeof own, MPI_BYTE, all.data(), sizeof own, MPI_BYTE, members);
    for (size_t i = 0; i < all.size(); ++i)
      own.requireSame(all[i], group[i]);
    return members;
  }

  /// Only the members take part in making it, since the others may be in another branch.
  MPI_Comm of(Group group) {
    auto [known, isNew] = communicators.try_emplace({group.begin(), group.end()});
    if (isNew) {
      MPI_Group all = MPI_GROUP_NULL, members = MPI_GROUP_NULL;
      MPI_Comm_group(world, &all);
      MPI_Group_incl(all, int(group.size()), group.data(), &members);
      MPI_Comm_create_group(world, members, /*tag=*/1, &known->second);
      MPI_Group_free(&members);
      MPI_Group_free(&all);
    }
    return known->second;
  }

  int isBorrowed = 0;
  MPI_Comm world = MPI_COMM_NULL;
  std::map<std::vector<int>, MPI_Comm> communicators;
};

} // namespace

MpiTransport *tenonOpenTransport() { return new Mpi; }

} // namespace tenon::runtime
