// The processes that `mpirun` started, which run one program together.
#pragma once

#include "runtime/ranks/Transport.h"

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace tenon::runtime {

/// These read what `mpirun` left in the environment, and start nothing. Without it there is one.
int ownRank();
int rankCount();
int ranksOnHost();

/// Starts MPI, if there are other ranks, so that they are told if this one ends early. Otherwise
/// the first run does.
void joinRanks();

/// Throws unless as many were started.
void requireRanks(int64_t count);

/// Calls `run` once every rank has come with the same `checksum`. Threads take turns. If `run`
/// throws, the others would wait for ever, and so all are ended.
void runTogether(uint64_t checksum, const std::function<void()> &run);
/// These two are only for the `run` of `runTogether`. They also serve the ranks of Threads.h.
Transport &transport();
int currentRank();

/// Every rank's `word`. All must call this at the same point.
std::vector<uint64_t> shareWithRanks(uint64_t word);
/// The same for texts, which it joins in the order of the ranks.
std::string concatenateRanks(std::string text);

} // namespace tenon::runtime
