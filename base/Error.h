// The one exception that Tenon throws for bad input.
#pragma once

#include <sstream>
#include <stdexcept>

namespace tenon::base {

class Error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

/// The parts as a stream prints them.
template <class... Parts>
std::string join(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(const Parts &...parts) {
  throw Error(join(parts...));
}

inline void require(bool holds, const char *otherwise) {
  if (!holds)
    fail(otherwise);
}

inline const char *messageOf(const std::exception &error) {
  return dynamic_cast<const std::bad_alloc *>(&error) ? "out of memory" : error.what();
}

/// Calls `body`, and begins the message of any error from it with `subject`.
template <class Body>
auto naming(const std::string &subject, Body body) {
  try {
    return body();
  } catch (const Error &error) {
    fail(subject, ": ", error.what());
  }
}

} // namespace tenon::base
