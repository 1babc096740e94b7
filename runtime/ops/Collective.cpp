// Collectives only move bytes. What a reduction computes is in the commands around them.
#include "base/Elements.h"
#include "runtime/ops/Ops.h"
#include "runtime/ranks/Ranks.h"

#include <map>
#include <set>

namespace tenon::runtime {
namespace {

using Ranks = std::vector<int>;
using enum fb::CollectiveOpType;

/// Verifies all the groups. Each of `columns` ranks in a row is taken apart, if that is above 1.
std::vector<Ranks> readGroups(const fb::CollectiveOp &op, int ranks, size_t columns) {
  const auto &listed = *op.groups();
  size_t size = op.group_size();
  require(size > 0 && size <= size_t(ranks) * columns && listed.size() % size == 0,
          "the groups are not of their stated size");
  std::vector<Ranks> groups(listed.size() / size);
  std::set<std::pair<int, size_t>> seen;
  for (size_t i = 0; i < listed.size(); ++i) {
    if (listed[i] == Transport::nobody && columns == 1)
      continue;
    bool isNew = seen.insert({listed[i], i % columns}).second;
    if (listed[i] < 0 || listed[i] >= ranks || !isNew)
      fail("rank ", listed[i], " is listed twice, or is not among the program's ", ranks);
    groups[i / size].push_back(listed[i]);
  }
  return groups;
}

/// The rank that is running. A program of one rank is rank 0 wherever it runs.
int selfAmong(int ranks) { return ranks > 1 ? currentRank() : 0; }

/// Each rank's group, which is empty for a rank that none lists.
class Membership {
public:
  Membership(const fb::CollectiveOp &op, int ranks)
      : ranks(ranks), groups(readGroups(op, ranks, 1)) {
    for (size_t number = 0; number < groups.size(); ++number)
      for (int rank : groups[number])
        numberOf[rank] = number;
  }

  int self() const { return selfAmong(ranks); }
  Transport::Group group() const {
    auto found = numberOf.find(self());
    return found == numberOf.end() ? Transport::Group() : groups[found->second];
  }

private:
  int ranks;
  std::vector<Ranks> groups;
  std::map<int, size_t> numberOf;
};

Routine preparePermute(const fb::CollectiveOp &op, int ranks, size_t bytes) {
  require(op.group_size() == 2, "the groups must be pairs");
  return [=, pairs = readGroups(op, ranks, 2)](void *const *buffers) {
    int self = selfAmong(ranks), target = Transport::nobody, source = Transport::nobody;
    for (const Ranks &pair : pairs) {
      target = pair[0] == self ? pair[1] : target;
      source = pair[1] == self ? pair[0] : source;
    }
    if (source == self) {
      std::memcpy(buffers[1], buffers[0], bytes);
      return;
    }
    if (source == Transport::nobody)
      std::memset(buffers[1], 0, bytes);
    if (source != target || source != Transport::nobody)
      transport().sendAndReceive(target, buffers[0], source, buffers[1], bytes);
  };
}

Routine prepareBroadcast(const Membership &membership, size_t bytes) {
  return [=](void *const *buffers) {
    Transport::Group group = membership.group();
    if (group.empty()) {
      std::memset(buffers[2], 0, bytes);
      return;
    }
    auto root = load<int64_t>(ElementType::I32, buffers[1]);
    if (root < 0 || root >= std::ssize(group))
      fail("the root of a broadcast is ", root, ", but its group has ", group.size(), " ranks");
    if (group[root] == membership.self())
      std::memcpy(buffers[2], buffers[0], bytes);
    if (group.size() > 1)
      transport().broadcast(group, int(root), buffers[2], bytes);
  };
}

} // namespace

Routine prepare(const fb::CollectiveOp &op, const Signature &signature) {
  fb::CollectiveOpType kind = op.type();
  require(kind <= MAX, "the kind of collective is unknown to this Tenon");
  signature.expect(kind == Rank ? 0 : kind == Broadcast ? 2 : 1);
  const TensorType &output = signature.output();
  int ranks = signature.ranks;
  if (kind == Rank) {
    require(output == TensorType{ElementType::I64, {}}, "a rank is one i64");
    return [=](void *const *buffers) { *static_cast<int64_t *>(buffers[0]) = selfAmong(ranks); };
  }

  TensorType expected = signature.inputs[0];
  if (kind == AllGather)
    expected.shape.insert(expected.shape.begin(), op.group_size());
  require(output == expected, "the output's type does not fit the input's");
  if (kind == Permute)
    return preparePermute(op, ranks, output.bytes());

  Membership membership(op, ranks);
  if (kind == Broadcast) {
    require(signature.inputs[1] == TensorType{ElementType::I32, {}}, "the root is one i32");
    return prepareBroadcast(membership, output.bytes());
  }
  require(output.rank() > 0 && output.shape[0] == op.group_size(),
          "the first dimension is not the size of a group");
  size_t all = output.bytes(), part = all / op.group_size();
  auto exchange = kind == AllGather ? &Transport::allGather : &Transport::allToAll;
  return [=](void *const *buffers) {
    Transport::Group group = membership.group();
    size_t filled = part * group.size();
    if (group.size() > 1)
      (transport().*exchange)(group, buffers[0], buffers[1], part);
    else
      std::memcpy(buffers[1], buffers[0], filled);
    std::memset(static_cast<std::byte *>(buffers[1]) + filled, 0, all - filled);
  };
}

} // namespace tenon::runtime
