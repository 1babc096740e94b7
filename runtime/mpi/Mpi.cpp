// libtenon-mpi.so. An error inside MPI ends every rank, which is its default.
#include "runtime/Transport.h"

#include <algorithm>
#include <array>
#include <climits>
#include <map>
#include <mpi.h>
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

class Mpi final : public Transport {
public:
  Mpi() {
    int threading = 0;
    MPI_Initialized(&isBorrowed);
    if (!isBorrowed)
      MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &threading);
    MPI_Comm_dup(MPI_COMM_WORLD, &world);
    MPI_Comm_set_errhandler(world, MPI_ERRORS_ARE_FATAL);
  }

  void allGather(Group group, const void *input, void *output, size_t bytes) override {
    Bytes part(bytes);
    MPI_Allgather(input, part.count, part.type, output, part.count, part.type, of(group));
  }

  void allToAll(Group group, const void *input, void *output, size_t bytes) override {
    Bytes part(bytes);
    MPI_Alltoall(input, part.count, part.type, output, part.count, part.type, of(group));
  }

  void broadcast(Group group, int root, void *data, size_t bytes) override {
    Bytes all(bytes);
    MPI_Bcast(data, all.count, all.type, root, of(group));
  }

  void sendAndReceive(int target, const void *input, int source, void *output,
                      size_t bytes) override {
    auto peer = [](int rank) { return rank == nobody ? MPI_PROC_NULL : rank; };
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

Transport *tenonOpenTransport() { return new Mpi; }

} // namespace tenon::runtime
