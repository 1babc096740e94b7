// The exit statuses of `tenon`.
#pragma once

#include <csignal>
#include <exception>

namespace tenon::cli {

/// `OwnFault` is EX_SOFTWARE of sysexits.h.
enum Status : unsigned char { Success = 0, BadInput = 1, BadUsage = 2, OwnFault = 70 };

inline constexpr int crashSignals[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};

/// From now on, a crash or a fatal error of LLVM's ends the process with a line and `OwnFault`.
void reportCrashes();

/// Whether an exception tells of a bad input or of the machine, rather than of a fault of Tenon's.
bool isExpected(const std::exception &error);

} // namespace tenon::cli
