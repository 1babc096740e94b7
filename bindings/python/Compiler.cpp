// tenon._compiler: imported by the first compile, so that loading a program never loads LLVM.
#include "bindings/python/Arrays.h"
#include "compiler/driver/Cache.h"
#include "io/TensorFiles.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace tenon::python {
namespace {

using namespace nb::literals;

/// The tensors of a file. Nothing can change them.
struct StoredWeights {
  std::vector<base::NamedTensor> tensors;
};

/// The image; or, if some shapes are still open, the names of the inputs.
nb::object compileModel(const nb::bytes &model, const std::string &fileName,
                        const nb::dict &weights, const StoredWeights &stored, std::string target,
                        std::string cpu, bool exact, std::string entry,
                        std::vector<std::string> donate, std::map<std::string, base::Dims> shapes,
                        std::string tosaCast, std::string weightType, bool localShards) {
  CompileOptions options;
  options.target = std::move(target);
  options.cpu = std::move(cpu);
  options.exact = exact;
  options.entry = std::move(entry);
  options.donate = std::move(donate);
  options.shapes = std::move(shapes);
  options.tosaCast = std::move(tosaCast);
  options.weightType = std::move(weightType);
  options.localShards = localShards;

  options.weights = stored.tensors;
  std::vector<DenseArray> arrays;
  for (auto [key, value] : weights) {
    std::string name = nb::str(key).c_str(), label = "weight " + name;
    const DenseArray &array = arrays.emplace_back(value, label);
    base::TensorType type = array.type(label);
    options.weights.push_back({name, {type, base::Buffer::borrow(array.data(), type.bytes())}});
  }

  std::vector<std::string> warnings;
  options.warn = [&](const std::string &message) { warnings.push_back(message); };
  std::string_view text(model.c_str(), model.size());
  try {
    base::Buffer image = [&] {
      nb::gil_scoped_release unlocked;
      return compileCached(text, fileName, options);
    }();
    for (const std::string &message : warnings)
      if (PyErr_WarnFormat(PyExc_UserWarning, /*stack_level=*/3, "%s", message.c_str()) != 0)
        throw nb::python_error();
    return nb::cast(std::move(image));
  } catch (const MissingShapes &open) {
    return nb::cast(open.inputs);
  }
}

StoredWeights readWeights(const std::filesystem::path &path) {
  return {io::readNamedTensors(path, base::Buffer::read)};
}

} // namespace

NB_MODULE(_compiler, module) {
  importNumPy();
  nb::class_<StoredWeights>(module, "StoredWeights").def(nb::init<>());
  module.def("compile", compileModel, "model"_a, "file_name"_a, "weights"_a, "stored"_a, "target"_a,
             "cpu"_a, "exact"_a, "entry"_a, "donate"_a, "shapes"_a, "tosa_cast"_a, "weight_type"_a,
             "local_shards"_a);
  module.def("read_weights", readWeights, "path"_a, nb::call_guard<nb::gil_scoped_release>());
}

} // namespace tenon::python
