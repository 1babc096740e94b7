// tenon._compiler: imported by the first compile, so that loading a program never loads LLVM.
#include "base/FileKind.h"
#include "bindings/python/Arrays.h"
#include "compiler/driver/Cache.h"
#include "compiler/frontends/aten/Rules.h"
#include "compiler/frontends/onnx/Rules.h"
#include "compiler/frontends/onnx/read/Model.h"
#include "format/Checksum.h"
#include "io/TensorFiles.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

namespace tenon::python {
namespace {

using namespace nb::literals;

/// The bytes of a model's file, which serve one compile.
struct Contents {
  explicit Contents(const std::filesystem::path &path) : buffer(base::Buffer::read(path)) {}
  base::Buffer buffer;
};

/// Of `Contents` or of `bytes`.
std::string_view textOf(nb::handle model) {
  if (nb::isinstance<Contents>(model))
    return nb::cast<Contents &>(model).buffer.text();
  auto bytes = nb::cast<nb::bytes>(model);
  return {bytes.c_str(), bytes.size()};
}

/// The tensors of a file. Nothing can change them.
struct StoredWeights {
  std::vector<base::NamedTensor> tensors;
};

/// `None` leaves an option at its default. Throws if one is unknown or cannot have its value.
Options toOptions(const std::map<std::string, nb::object> &given) {
  Options options;
  for (const auto &[name, object] : given) {
    const Option &option = optionNamed(name);
    if (object.is_none())
      continue;
    OptionValue value;
    if (!nb::try_cast(object, value, /*convert=*/false))
      refuseTypeFor(option);
    setOption(options, name, value);
  }
  return options;
}

/// The image; or, if some shapes are open and cannot stay so, the reason, the names of the inputs,
/// and the labels of those whose values are needed.
nb::object compileModel(nb::handle model, const std::string &fileName, const Options &chosen,
                        const nb::dict &weights, const StoredWeights &stored, std::string entry,
                        std::vector<std::string> donate, std::map<std::string, base::Dims> shapes,
                        const nb::dict &values, bool localShards, bool keepsShapesOpen) {
  CompileOptions options;
  static_cast<Options &>(options) = chosen;
  options.entry = std::move(entry);
  options.donate = std::move(donate);
  options.shapes = std::move(shapes);
  options.localShards = localShards;
  options.keepsShapesOpen = keepsShapesOpen;

  options.weights = stored.tensors;
  std::vector<DenseArray> arrays;
  auto borrow = [&](nb::handle key, nb::handle value, const char *role) -> base::NamedTensor {
    std::string name = nb::str(key).c_str(), label = role + name;
    const DenseArray &array = arrays.emplace_back(value, label);
    base::TensorType type = array.type(label);
    return {name, {type, base::Buffer::borrow(array.data(), type.bytes())}};
  };
  for (auto [key, value] : weights)
    options.weights.push_back(borrow(key, value, "weight "));
  for (auto [key, value] : values)
    options.values.push_back(borrow(key, value, "argument "));

  std::vector<std::string> warnings;
  options.warn = [&](const std::string &message) { warnings.push_back(message); };
  std::string_view text = textOf(model);
  if (nb::isinstance<Contents>(model))
    options.releaseModel = [&contents = nb::cast<Contents &>(model)] { contents.buffer = {}; };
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
    return nb::make_tuple(toText(open.what()), open.inputs(), open.neededValues());
  }
}

/// The name, the type and the shape of each, as ONNX Runtime gives them.
nb::list describe(std::span<const onnx::ValueInfo> values) {
  nb::list all;
  for (const onnx::ValueInfo &value : values) {
    nb::list shape;
    for (const auto &[size, name] : value.shape.value_or(std::vector<onnx::Dimension>()))
      shape.append(size ? nb::int_(*size) : name.empty() ? nb::none() : toText(name));
    all.append(nb::make_tuple(toText(value.name), onnx::describeType(value), shape));
  }
  return all;
}

nb::dict describeOnnx(nb::handle contents, const std::string &fileName) {
  onnx::Model model = base::naming(fileName, [&] {
    std::string_view bytes = textOf(contents);
    if (base::kindOf(bytes) != base::FileKind::Onnx) {
      base::refuseKnownKind(bytes, "an ONNX model");
      base::fail("this is not an ONNX model");
    }
    return onnx::parseModel(bytes);
  });
  nb::dict properties, facts;
  for (auto [key, value] : model.properties)
    properties[toText(key)] = toText(value);
  facts["inputs"] = describe(onnx::requiredInputs(model.graph));
  facts["outputs"] = describe(model.graph.outputs);
  facts["producer_name"] = toText(model.producer);
  facts["graph_name"] = toText(model.graph.name);
  facts["domain"] = toText(model.domain);
  facts["description"] = toText(model.description);
  facts["graph_description"] = toText(model.graph.description);
  facts["version"] = model.version;
  facts["custom_metadata_map"] = properties;
  return facts;
}

StoredWeights readWeights(const std::filesystem::path &path) {
  return {io::readNamedTensors(path, base::Buffer::read)};
}

template <base::FileKind kind>
bool isOfKind(const nb::bytes &contents) {
  return base::kindOf({contents.c_str(), contents.size()}) == kind;
}

} // namespace

NB_MODULE(_compiler, module) {
  importNumPy();
  nb::class_<StoredWeights>(module, "StoredWeights").def(nb::init<>());
  nb::class_<Contents>(module, "Contents")
      .def(nb::init<const std::filesystem::path &>(), nb::call_guard<nb::gil_scoped_release>())
      .def("checksum", [](const Contents &self) { return checksumOf(self.buffer.span()); });
  nb::class_<Options>(module, "Options").def(nb::new_(&toOptions));
  module.def("compile", compileModel, "model"_a, "file_name"_a, "options"_a, "weights"_a,
             "stored"_a, "entry"_a, "donate"_a, "shapes"_a, "values"_a, "local_shards"_a,
             "keeps_shapes_open"_a);
  module.def("aten_ops", aten::opsWithRules);
  module.def("onnx_ops", onnx::opsWithRules);
  module.def("is_torch_archive", isOfKind<base::FileKind::TorchArchive>);
  module.def("is_onnx", isOfKind<base::FileKind::Onnx>);
  module.def("describe_onnx", describeOnnx);
  module.def("other_files", [](nb::handle model, const std::string &fileName) {
    return otherFilesOf(textOf(model), fileName);
  });
  module.def("read_weights", readWeights, "path"_a, nb::call_guard<nb::gil_scoped_release>());
}

} // namespace tenon::python
