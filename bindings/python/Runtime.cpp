// tenon._runtime: loads and calls programs. It links neither LLVM nor MLIR.
#include "base/CompileCount.h"
#include "base/Interrupt.h"
#include "bindings/python/Arrays.h"
#include "bindings/python/Callbacks.h"
#include "devices/tenstorrent/Tenstorrent.h"
#include "format/Checksum.h"
#include "format/program_generated.h"
#include "runtime/Program.h"
#include "runtime/ops/Check.h"
#include "runtime/ranks/Ranks.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>
#include <iostream>
#include <utility>

namespace tenon::python {
namespace {

using namespace runtime;
using namespace nb::literals;

/// For a call with too few values: the first input that has none.
std::string firstMissing(const std::vector<Input> &inputs, const nb::args &positional,
                         const nb::kwargs &named) {
  for (const Input &input : std::span(inputs).subspan(positional.size()))
    if (!named.contains(input.label) && !named.contains(input.name))
      return input.title();
  return "an input";
}

/// The value for each input: by position, then by name.
std::vector<nb::handle> bind(const std::vector<Input> &inputs, const nb::args &positional,
                             const nb::kwargs &named) {
  size_t given = positional.size() + named.size();
  if (given != inputs.size())
    fail("expected ", inputs.size(), inputs.size() == 1 ? " input" : " inputs", ", given ", given,
         given < inputs.size() ? "; " + firstMissing(inputs, positional, named) + " is missing"
                               : "");
  std::vector<nb::handle> values(given);
  for (size_t i = 0; i < positional.size(); ++i)
    values[i] = positional[i];
  for (auto [key, value] : named) {
    auto name = nb::cast<std::string>(key);
    auto input = std::ranges::find_if(inputs, [&](const Input &i) { return i.isCalled(name); });
    if (input == inputs.end())
      fail("the program has no input called '", name, "'");
    auto &slot = values[input - inputs.begin()];
    if (slot)
      fail(input->label, " is given twice");
    slot = value;
  }
  return values;
}

/// A program may write to an array only if NumPy allows it and no other array would change.
bool canWrite(const DenseArray &array, const std::vector<DenseArray> &all) {
  return array.isWritable() && std::ranges::none_of(all, [&](const DenseArray &other) {
           return &other != &array && other.overlaps(array);
         });
}

/// A call's arrays, and the program for their shapes.
struct Call {
  Program program;
  std::vector<DenseArray> arrays;
};

Call checkedCall(const Program &program, const nb::args &positional, const nb::kwargs &named) {
  const std::vector<Input> &inputs = program.inputs();
  std::vector<nb::handle> values = bind(inputs, positional, named);
  std::vector<DenseArray> arrays;
  arrays.reserve(inputs.size() + program.results().size());
  std::vector<TensorType> types;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const DenseArray &array = arrays.emplace_back(values[i], inputs[i].label);
    if (program.isOpen())
      types.push_back(array.type(inputs[i].label));
    else if (!array.matches(inputs[i].type))
      inputs[i].check(array.type(inputs[i].label));
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    if (inputs[i].donated && !canWrite(arrays[i], arrays))
      arrays[i] = arrays[i].copy();
  return {program.isOpen() ? program.forInputs(types) : program, std::move(arrays)};
}

/// `arrays` are the inputs, then the results.
void run(const Program &program, const std::vector<DenseArray> &arrays) {
  std::vector<void *> pointers(arrays.size());
  std::ranges::transform(arrays, pointers.begin(), &DenseArray::data);
  nb::gil_scoped_release unlocked;
  program.runInto(pointers.data(), pointers.data() + program.inputs().size());
}

/// For a result that the caller gives no array for. `arrays` begin with the inputs.
DenseArray arrayFor(const Result &result, const std::vector<DenseArray> &arrays) {
  return result.inInput >= 0 ? arrays[result.inInput].view(result.type)
                             : DenseArray(result.type, Buffer::recycle(result.type.bytes()));
}

nb::list listOf(std::span<const DenseArray> arrays) {
  nb::list list;
  for (const DenseArray &array : arrays)
    list.append(array.object);
  return list;
}

/// Adds the results of a program whose sizes only its run finds out.
void runAllocating(const Program &program, std::vector<DenseArray> &arrays) {
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < arrays.size(); ++i)
    tensors.push_back(
        {program.inputs()[i].type, Buffer::borrow(arrays[i].data(), arrays[i].bytes())});
  {
    nb::gil_scoped_release unlocked;
    tensors = program(tensors);
  }
  for (const Tensor &result : tensors)
    arrays.emplace_back(result.type, result.buffer);
}

nb::object call(const Program &called, const nb::args &positional, const nb::kwargs &named) {
  auto [program, arrays] = checkedCall(called, positional, named);
  const std::vector<Result> &results = program.results();
  program.prepare();
  if (program.stages().empty()) {
    for (const Result &result : results)
      arrays.push_back(arrayFor(result, arrays));
    run(program, arrays);
  } else {
    runAllocating(program, arrays);
  }

  if (results.size() == 1)
    return arrays.back().object;
  return nb::tuple(listOf(std::span(arrays).last(results.size())));
}

nb::list callInto(const Program &called, const nb::sequence &out, const nb::args &positional,
                  const nb::kwargs &named) {
  require(called.stages().empty(), "the sizes of the program's results depend on the values of its "
                                   "inputs, so call it without arrays for them");
  if (nb::len(out) != called.results().size())
    fail("expected an array for each of ", called.results().size(), " results, given ",
         nb::len(out));
  auto [program, arrays] = checkedCall(called, positional, named);
  const std::vector<Result> &results = program.results();
  program.prepare();
  for (size_t i = 0; i < results.size(); ++i) {
    nb::object given = out[i];
    if (given.is_none()) {
      arrays.push_back(arrayFor(results[i], arrays));
      continue;
    }
    std::string label = "result" + std::to_string(i);
    const DenseArray &array = arrays.emplace_back(given, label);
    if (!array.matches(results[i].type) && array.type(label) != results[i].type)
      fail(label, ": expected ", results[i].type.str(), ", given ", array.type(label).str());
    if (!array.object.is(given) || !canWrite(array, arrays))
      fail(label, " must be a writable, C-contiguous NumPy array that overlaps no other");
  }
  run(program, arrays);
  return listOf(std::span(arrays).last(results.size()));
}

/// For tensors that are no arrays. The caller answers for the memory of each input and result.
void runAt(const Program &program, const std::vector<uintptr_t> &addresses) {
  size_t inputCount = program.inputs().size();
  require(!program.isOpen() && addresses.size() == inputCount + program.results().size(),
          "expected an address for each input and result, at fixed shapes");
  // A tensor without elements has no address.
  static std::max_align_t nowhere;
  std::vector<void *> pointers;
  for (uintptr_t address : addresses)
    pointers.push_back(address ? std::bit_cast<void *>(address) : &nowhere);
  program.prepare();
  nb::gil_scoped_release unlocked;
  program.runInto(pointers.data(), pointers.data() + inputCount);
}

Program forShapes(const Program &program, const std::vector<Dims> &shapes) {
  std::vector<TensorType> types;
  for (size_t i = 0; i < std::min(shapes.size(), program.inputs().size()); ++i)
    types.push_back({program.inputs()[i].type.element, shapes[i]});
  return program.forInputs(types);
}

Program specialize(const Program &program, const nb::args &positional, const nb::kwargs &named) {
  return checkedCall(program, positional, named).program;
}

/// That of the stage which takes the caller's inputs alone.
const fb::Program &firstStage(const Program &program) {
  return (program.stages().empty() ? program : program.stages().front()).flatbuffer();
}

bool hasAssumptions(const Program &program) {
  const auto *constraints = firstStage(program).constraints();
  return constraints && std::any_of(constraints->begin(), constraints->end(),
                                    std::mem_fn(&fb::Constraint::is_assumption));
}

/// An open dimension is the text of its formula.
nb::tuple shapeOf(const Port &port) {
  nb::list shape;
  for (size_t dim = 0; dim < port.type.shape.size(); ++dim) {
    int64_t size = port.type.shape[dim];
    shape.append(size == Port::open ? toText(port.formulas[dim]) : nb::int_(size));
  }
  return nb::tuple(shape);
}

uint64_t checksum(nb::handle value) {
  DenseArray array(value, "the value");
  std::span bytes(array.data(), array.bytes());
  nb::gil_scoped_release unlocked;
  return checksumOf(bytes);
}

void translate(const std::exception_ptr &thrown, void *module) {
  try {
    std::rethrow_exception(thrown);
  } catch (const CallbackError &error) {
    error.raised->restore();
  } catch (const Error &error) {
    if (Py_MakePendingCalls() != 0)
      return;
    const auto *check = dynamic_cast<const CheckError *>(&error);
    nb::object type =
        nb::handle(static_cast<PyObject *>(module)).attr(check ? "CheckError" : "Error");
    nb::object exception = type(toText(error.what()));
    if (check)
      exception.attr("kind") = toText(check->kind);
    PyErr_SetObject(type.ptr(), exception.ptr());
  }
}

Program load(const std::filesystem::path &path, bool native, bool mmap, std::optional<bool> verify,
             uint64_t maxMemory, const std::string &device, const device::Disabled &disabled) {
  Program program = Program::load(
      path, {.native = native, .mmap = mmap, .verifyWeights = verify, .maxMemory = maxMemory});
  std::string warning;
  naming(path.string(), [&] { warning = device::attach(program, device, disabled); });
  if (!warning.empty()) {
    nb::gil_scoped_acquire locked;
    if (PyErr_WarnEx(PyExc_UserWarning, warning.c_str(), /*stack_level=*/1) != 0)
      throw nb::python_error();
  }
  return program;
}

/// A traceback does not say whose it is.
void nameFailedRank(int status, void *) {
  if (status != 0)
    std::cerr << join("tenon: rank ", ownRank(), " failed with status ", status, '\n');
}

/// What inputs and results have in common.
template <class Value>
nb::class_<Value> defineValue(nb::module_ &module, const char *name) {
  return nb::class_<Value>(module, name)
      .def_ro("name", &Value::name)
      .def_prop_ro("dtype", [](const Value &value) { return toDtype(value.type.element); })
      .def_prop_ro("shape", [](const Value &value) { return shapeOf(value); })
      .def("__repr__", [](const Value &value) { return value.str(); });
}

} // namespace

NB_MODULE(_runtime, module) {
  importNumPy();
  // PyTorch keeps compiled graphs, and so their programs, until after the interpreter has ended.
  nb::set_leak_warnings(false);
  setInterruptCheck(isSignalled);
  nb::handle errorType = PyErr_NewException("tenon.Error", nullptr, nullptr);
  module.attr("Error") = errorType;
  module.attr("CheckError") =
      nb::steal(PyErr_NewException("tenon.CheckError", errorType.ptr(), nullptr));
  nb::register_exception_translator(translate, module.ptr());
  nb::class_<Buffer>(module, "Image").doc() = "The bytes of a .tenon file.";
  defineValue<Input>(module, "Input")
      .def_ro("label", &Input::label)
      .def_ro("donated", &Input::donated);
  defineValue<Result>(module, "Result").def_ro("_in_input", &Result::inInput);

  auto unlocked = nb::call_guard<nb::gil_scoped_release>();
  nb::class_<Program>(module, "Program", "A compiled model. Any number of threads may call it.")
      // The compiler has just made the image, or verified it as it left the cache.
      .def(
          "__init__",
          [](Program *self, Buffer &image) {
            Buffer taken = std::exchange(image, {});
            nb::gil_scoped_release released;
            new (self) Program(std::move(taken), {.verifyWeights = false});
          },
          "image"_a)
      .def("_for_shapes", forShapes)
      .def("_run_at", runAt)
      .def_prop_ro("_has_symbols", [](const Program &self) { return !!firstStage(self).symbols(); })
      .def_prop_ro("_has_assumptions", hasAssumptions)
      .def("_share_variables", &Program::shareVariables)
      .def("session", &Program::session,
           "The same program with variables of its own, which have their initial values.")
      .def("reset", &Program::reset, unlocked, "Gives the variables their initial values again.")
      .def("specialize", specialize, "The program for the shapes of these inputs, and no others.")
      .def("__call__", call, "Runs the program. Returns one array, or a tuple of several.")
      .def("call_into", callInto,
           "Runs the program and writes its results to the first argument's arrays, or where a "
           "call would put them for each None. Returns the list of them all.")
      .def("save", &Program::save, "path"_a, unlocked, "Writes a .tenon file.")
      .def_prop_ro("ranks", &Program::ranks)
      .def_prop_ro("inputs", &Program::inputs)
      .def_prop_ro("results", &Program::results);
  module.def("load", load, "path"_a, nb::kw_only(), "native"_a = true, "mmap"_a = false,
             "verify"_a = nb::none(), "max_memory"_a = 0, "device"_a = "cpu",
             "disable_workarounds"_a = device::Disabled(), unlocked,
             "Reads and verifies a .tenon file. With `mmap` it maps the file, which must then not "
             "change, and checks the weights only with `verify`.");
  module.def("set_thread_count", setThreadCount, "count"_a, unlocked,
             "Sets the threads for all programs; 0 means as many as the process may use.");
  module.def("set_callback_dispatcher", setCallbackDispatcher, "dispatch"_a);
  module.def("thread_count", threadCount);
  module.def("checksum", checksum, "array"_a, "A 64-bit hash of an array's bytes.");
  module.def("compile_count", compileCount,
             "How many programs this process has compiled or taken from the cache.");
  module.def(
      "rank",
      [] {
        joinRanks();
        return ownRank();
      },
      nb::call_guard<nb::gil_scoped_release>(), "This process's rank under mpirun; otherwise 0.");
  module.def("rank_count", rankCount, "How many ranks mpirun started; otherwise 1.");
  if (rankCount() > 1)
    on_exit(nameFailedRank, nullptr);
}

} // namespace tenon::python
