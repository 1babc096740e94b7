#include "devices/tenstorrent/Placement.h"
#include "devices/tenstorrent/Tenstorrent.h"
#include "runtime/Sizes.h"

#include <map>

namespace tenon::device {

using namespace runtime;

namespace {

constexpr char helpers[] =
#include "devices/tenstorrent/helpers.inc"
#include "devices/tenstorrent/release.inc"
    ;

constexpr char ending[] = R"(

if __name__ == "__main__":
    if not f"{installed_release()}.".startswith(f"{RELEASE}."):
        print(
            f"warning: this script is for TT-NN {RELEASE}, not {installed_release()}; "
            "write it again with --ttnn-release",
            file=sys.stderr,
        )
    # The arguments are .pt files of the inputs. Without any, the inputs are random.
    given = [torch.load(path) for path in sys.argv[1:]]
    inputs = given or [(torch.rand(shape) * 2).to(dtype) for _, dtype, shape in INPUTS]
    device = open_device()
    results = forward(device, upload_weights(device), *(upload(x, device) for x in inputs))
    for (name, dtype, shape), result in zip(RESULTS, results):
        print(name, download(result, dtype, shape))
    ttnn.close_device(device)
)";

std::string typeAndShape(const TensorType &type) {
  return join("torch.", info(type.element).numpy, ", ", pythonList(type.shape));
}

class Script {
public:
  Script(const Program &loaded, const Setup &setup)
      : loaded(loaded), program(loaded.flatbuffer()), setup(setup) {
    require(!flatbuffers::VectorLength(program.variables()), "a script cannot hold variables");
    require(!program.symbols(), "a script cannot have open dimensions; give the model shapes");
    std::string signature = "RELEASE = " + pythonString(setup.release.str()) + '\n';
    for (const std::string &name : setup.workaroundNames())
      signature += "WORKAROUNDS.add(" + pythonString(name) + ")\n";
    signature += "INPUTS = [\n";
    std::string parameters, returned;
    for (uint32_t i = 0; i < loaded.inputs().size(); ++i) {
      const Input &input = loaded.inputs()[i];
      signature += entry(input.name.empty() ? input.label : input.name, input.type);
      values[{fb::Space::Input, i, 0}] = {input.label, input.type.shape};
      parameters += ", " + input.label;
    }
    forEachCall(*program.body(), program, setup, [&](const Call &call) { add(call); });
    signature += "]\nRESULTS = [\n";
    for (uint32_t i = 0; i < loaded.results().size(); ++i) {
      const Result &result = loaded.results()[i];
      signature += entry(result.name.empty() ? join("result", i) : result.name, result.type);
      Place place = result.inInput < 0 ? Place{fb::Space::Result, i, 0}
                                       : Place{fb::Space::Input, result.inInput, 0};
      returned += (i ? ", " : "") + valueAt(place, result.type);
    }
    std::string forward;
    for (size_t number = 0; number < lines.size(); ++number) {
      forward += lines[number];
      for (const auto &[name, last] : lastReads)
        if (last == number && name.starts_with('t'))
          forward += "    del " + name + "\n";
    }
    text = join(helpers, signature, "]\n\n\ndef upload_weights(device):\n    return [\n", weights,
                "    ]\n\n\ndef forward(device, weights", parameters, "):\n", forward,
                "    return [", returned, "]\n", ending);
  }

  std::string text;

private:
  struct Value {
    std::string name;
    Dims shape;
  };

  static std::string entry(const std::string &name, const TensorType &type) {
    if (deviceType(type.element).empty())
      fail("a script cannot take or give a ", type.str(), ": TT-NN has no such type");
    return join("    (", pythonString(name), ", ", typeAndShape(type), "),\n");
  }

  std::string weight(uint64_t offset, const TensorType &type) {
    auto [known, isNew] = weightNumbers.try_emplace({offset, type.str()}, weightNumbers.size());
    if (isNew) {
      weights += "        upload(from_bytes(bytes.fromhex(\"";
      for (std::byte byte : std::span(loaded.weightAt(offset), type.bytes()))
        for (int shift : {4, 0})
          weights += "0123456789abcdef"[int(byte) >> shift & 15];
      weights += "\"), " + typeAndShape(type) + "), device),\n";
    }
    return join("weights[", known->second, "]");
  }

  std::string valueAt(const Place &place, const TensorType &type) {
    require(values.contains(place), "a script cannot hold empty tensors");
    const auto &[name, shape] = values[place];
    lastReads[name] = lines.size();
    return shape == type.shape ? name : join("reshape(", name, ", ", pythonList(type.shape), ")");
  }

  void add(const Call &unnamed) {
    const fb::Command &command = unnamed.command;
    std::string location = flatbuffers::GetString(command.location());
    if (!unnamed.declinedBecause.empty())
      fail(fb::EnumNameOp(command.op_type()), " from ", location,
           " cannot be in a script, since it runs on the host: ", unnamed.declinedBecause);
    std::vector<std::string> operands;
    for (const TensorType &type : unnamed.inputs) {
      const fb::Tensor &input = *program.tensors()->Get(command.inputs()->Get(operands.size()));
      operands.push_back(input.space() == fb::Space::Weights ? weight(input.offset(), type)
                                                             : valueAt(placeOf(input), type));
    }
    Call call(command, program, setup, operands);
    std::string name = join('t', lines.size());
    lines.push_back(join("    # ", call.output.str(), " from ", pythonString(location), "\n    ",
                         name, " = ", call.expression(), "\n"));
    values[placeOf(*program.tensors()->Get(command.outputs()->Get(0)))] = {name, call.output.shape};
  }

  const Program &loaded;
  const fb::Program &program;
  const Setup &setup;
  std::map<Place, Value> values;
  std::map<std::string, size_t> lastReads;
  std::vector<std::string> lines;
  std::map<std::pair<uint64_t, std::string>, size_t> weightNumbers;
  std::string weights;
};

} // namespace

std::string toPython(const Program &program, const Setup &setup) {
  return Script(program, setup).text;
}

} // namespace tenon::device
