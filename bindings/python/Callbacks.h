// How a running program calls Python, and how Python's exceptions and signals pass through it.
#pragma once

#include "base/Error.h"

#include <nanobind/nanobind.h>

#include <memory>

namespace tenon::python {

/// What a callback has raised. Its message has the traceback, for a caller that takes only text.
class CallbackError : public base::Error {
public:
  CallbackError(const std::string &traceback, nanobind::python_error &&raised)
      : Error("a callback failed:\n" + traceback),
        raised(std::make_shared<nanobind::python_error>(std::move(raised))) {}

  std::shared_ptr<nanobind::python_error> raised;
};

/// `dispatch(number, arrays)` then answers every callback of a program, with a list of arrays.
void setCallbackDispatcher(nanobind::object dispatch);

/// Runs Python's signal handlers, and says whether one has raised an exception.
bool isSignalled();

} // namespace tenon::python
