#include "bindings/python/Callbacks.h"

#include "base/Interrupt.h"
#include "bindings/python/Arrays.h"
#include "runtime/ops/Callback.h"
#include "runtime/ranks/Threads.h"

#include <nanobind/stl/string.h>

#include <algorithm>
#include <unistd.h>

namespace tenon::python {
namespace {

using namespace base;

/// Never released, since a program may outlive the interpreter.
nb::handle dispatcher;

bool isMainThread() { return gettid() == getpid(); }

/// Puts an exception off until the interpreter is back in charge, since the way there may lead
/// through JAX.
void raiseLater(nb::python_error &&error) {
  auto raise = [](void *kept) {
    std::unique_ptr<nb::python_error>(static_cast<nb::python_error *>(kept))->restore();
    return -1;
  };
  Py_AddPendingCall(raise, new nb::python_error(std::move(error)));
}

void dispatch(uint64_t number, std::span<const Tensor> inputs, std::span<const Tensor> results) {
  // The function may keep its arguments, whose memory the program goes on to use.
  nb::list arguments;
  for (const Tensor &input : inputs)
    arguments.append(DenseArray(input.type, Buffer::copyOf(input.buffer.span())).object);
  const runtime::ThreadRank *device = runtime::threadRank();
  nb::object isStopped = nb::none();
  if (device && device->rank > 0)
    isStopped = nb::cpp_function(isInterrupted, nb::call_guard<nb::gil_scoped_release>());
  nb::object returned = dispatcher(number, arguments, isStopped);
  if (nb::len(returned) != results.size())
    fail("a callback gave ", nb::len(returned), " results instead of ", results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    std::string label = join("result ", i, " of a callback");
    DenseArray array(returned[i], label);
    if (!array.matches(results[i].type) && array.type(label) != results[i].type)
      fail(label, ": expected ", results[i].type.str(), ", given ", array.type(label).str());
    std::copy_n(array.data(), array.bytes(), results[i].data());
  }
}

std::string tracebackOf(const nb::python_error &error) {
  nb::object lines = nb::module_::import_("traceback").attr("format_exception")(error.value());
  nb::bytes text(nb::str("").attr("join")(lines).attr("encode")("utf-8", "backslashreplace"));
  return {text.c_str(), text.size()};
}

void callPython(uint64_t number, std::span<const Tensor> inputs, std::span<const Tensor> results) {
  nb::gil_scoped_acquire locked;
  try {
    dispatch(number, inputs, results);
  } catch (nb::python_error &error) {
    // KeyboardInterrupt and SystemExit are to end the script, and must not become errors of JAX's.
    if (error.matches(PyExc_Exception) || !isMainThread()) {
      std::string traceback = tracebackOf(error);
      throw CallbackError(traceback, std::move(error));
    }
    raiseLater(std::move(error));
    fail(interruptedMessage);
  }
}

} // namespace

void setCallbackDispatcher(nb::object dispatch) {
  dispatcher = dispatch.release();
  runtime::setCallbackHandler(callPython);
}

bool isSignalled() {
  if (!isMainThread() || !Py_IsInitialized())
    return false;
  nb::gil_scoped_acquire locked;
  if (PyErr_CheckSignals() == 0)
    return false;
  raiseLater(nb::python_error());
  return true;
}

} // namespace tenon::python
