// Starts MPI without waiting for ever for a rank that has already ended.
#pragma once

namespace tenon::runtime {

/// Ends the process, and so the job, with a message if a rank exits before it starts MPI too.
void startMpi();

} // namespace tenon::runtime
