// What a run throws when one of the program's own checks fails.
#pragma once

#include "runtime/Base.h"

namespace tenon::runtime {

class CheckError : public Error {
public:
  CheckError(const std::string &message, std::string kind)
      : Error(message), kind(std::move(kind)) {}

  /// The model's own name for the class of error, or empty.
  std::string kind;
};

/// `message`, with the first of `values` for each `{0}`, and so on.
std::string fillIn(std::string message, std::span<const std::string> values);

} // namespace tenon::runtime
