#include "devices/tenstorrent/Call.h"

#include "base/Elements.h"
#include "devices/tenstorrent/Functions.h"
#include "runtime/Sizes.h"

#include <iomanip>
#include <nlohmann/json.hpp>

namespace tenon::device {

using namespace runtime;
using enum ElementType;

namespace {

// The element types that TT-NN computes on, and those that it can rearrange.
constexpr std::string_view floats = "f32 bf16", movable = "f32 bf16 i1";

std::string number(ElementType type, const void *bits) {
  if (isIntegral(type))
    return join(load<int64_t>(type, bits));
  auto value = load<double>(type, bits);
  return std::isfinite(value) ? join(std::setprecision(9), std::showpoint, value)
                              : join("float(\"", value, "\")");
}

std::string list(const flatbuffers::Vector<int64_t> *values) {
  return pythonList(readDims(values));
}

/// Why the device cannot hold a tensor; empty if it can.
std::string whyNotOnDevice(const TensorType &type) {
  constexpr int64_t mostDimensions = 4;
  if (deviceType(type.element).empty())
    return join("TT-NN has no type ", info(type.element).name);
  if (type.size() == 0)
    return "a tensor is empty";
  if (type.rank() > mostDimensions)
    return join("TT-NN's ops take up to ", mostDimensions, " dimensions");
  return "";
}

/// Fills in a call's function and parameters, or says why the host must run it.
class Translator {
public:
  explicit Translator(Call &call) : call(call), type(call.output.element) {}

  void translate(const fb::Command &command) {
    if (const auto *op = command.op_as_EltwiseOp())
      translate(*op);
    else if (const auto *op = command.op_as_MatmulOp())
      translate(*op);
    else if (const auto *op = command.op_as_ReductionOp())
      translate(*op);
    else if (const auto *op = command.op_as_DataMovementOp())
      translate(*op);
    else if (const auto *op = command.op_as_ConvolutionOp())
      use("conv2d", floats, window(*op, join("groups=", op->groups())));
    else if (const auto *op = command.op_as_PoolingOp())
      translate(*op);
  }

private:
  void use(std::string_view function, std::string_view types,
           std::vector<std::string> parameters = {}) {
    call.function = function;
    call.parameters = std::move(parameters);
    call.hostBecause =
        isAmong(info(type).name, types) ? "" : join("TT-NN has this op only for ", types);
  }

  template <class Op>
  std::vector<std::string> window(const Op &op, const std::string &other) const {
    Dims padding = readDims(op.padding());
    int64_t top = padding[0], left = padding[1], bottom = padding[2], right = padding[3];
    return {"padding=" + pythonList({top, bottom, left, right}), "stride=" + list(op.stride()),
            "dilation=" + list(op.dilation()), other, "shape=" + pythonList(call.output.shape)};
  }

  void translate(const fb::PoolingOp &op) {
    if (op.combiner() == EltwiseOpType::Maximum)
      use("max_pool2d", "bf16", window(op, "kernel_size=" + list(op.kernel())));
  }

  void translate(const fb::EltwiseOp &op) {
    type = call.inputs.back().element;
    for (const ElementwiseFunction &function : elementwiseFunctions)
      if (function.kind == op.type() && isAmong(info(type).name, function.types)) {
        use(join("ttnn.", function.name), function.types);
        call.listedWorkarounds = function.workarounds;
      }
    if (call.function.empty())
      call.hostBecause = join("TT-NN has no ", info(op.type()).ttnnName, " of ", info(type).name);
    call.gives = type;
    if (const auto *bounds = op.params_as_ClampOpParams())
      call.parameters = {number(type, bounds->min()), number(type, bounds->max())};
    if (op.type() == EltwiseOpType::Typecast)
      completeTypecast();
  }

  void completeTypecast() {
    if (call.output.element == Bool && type != I32) {
      call.function = "ttnn.nez";
    } else if (isAmong(info(call.output.element).name, "f32 bf16 i32")) {
      call.gives = call.output.element;
      call.parameters = {deviceType(call.gives)};
    } else {
      call.hostBecause = "TT-NN has no such typecast";
    }
  }

  /// Tenon's compiler writes only batches of matrices, which may be transposed.
  void translate(const fb::MatmulOp &op) {
    auto isBatched = [](const TensorType &input, auto *batch, auto *contracted) {
      return input.rank() == 3 && readDims(batch) == Dims{0} && contracted->size() == 1;
    };
    if (!isBatched(call.inputs[0], op.batch_lhs(), op.contract_lhs()) ||
        !isBatched(call.inputs[1], op.batch_rhs(), op.contract_rhs()))
      return;
    use("ttnn.matmul", floats, {"compute_kernel_config=PRECISE"});
    if (op.contract_lhs()->Get(0) == 1)
      call.parameters.emplace_back("transpose_a=True");
    if (op.contract_rhs()->Get(0) == 2)
      call.parameters.emplace_back("transpose_b=True");
  }

  void translate(const fb::ReductionOp &op) {
    using enum EltwiseOpType;
    std::vector<std::string> parameters = {list(op.dims()), "keepdim=True",
                                           "compute_kernel_config=PRECISE"};
    if (op.combiner() == Add)
      use("ttnn.sum", floats, parameters);
    else if (op.combiner() == Maximum)
      use("ttnn.max", movable, parameters);
    else if (op.combiner() == Minimum)
      use("ttnn.min", movable, parameters);
    else if (op.dims()->size() == 1)
      use("ttnn.prod", "bf16", {join(op.dims()->Get(0)), "keepdim=True"});
    call.before = "ttnn.reshape(";
    call.after = ", " + pythonList(call.output.shape) + ")";
  }

  void translate(const fb::DataMovementOp &op) {
    const Dims &shape = call.output.shape;
    if (op.params_as_CopyOpParams()) {
      // Tensors on the device are never written, so a copy may be the same one.
      use("ttnn.reshape", "f32 bf16 i1 i32", {pythonList(shape)});
    } else if (const auto *permute = op.params_as_PermuteOpParams()) {
      use("ttnn.permute", movable, {list(permute->permutation())});
    } else if (op.params_as_BroadcastOpParams()) {
      use("broadcast", movable, {pythonList(shape)});
    } else if (const auto *slice = op.params_as_SliceOpParams()) {
      Dims ends = readDims(slice->begins()), steps = readDims(slice->steps());
      for (size_t dim = 0; dim < ends.size(); ++dim)
        ends[dim] += (shape[dim] - 1) * steps[dim] + 1;
      use("ttnn.slice", steps == Dims(steps.size(), 1) ? movable : "bf16",
          {list(slice->begins()), pythonList(ends), pythonList(steps)});
    } else if (const auto *pad = op.params_as_PadOpParams()) {
      std::string edges;
      for (size_t i = 0; i < pad->padding()->size(); i += 2)
        edges += (i ? ", " : "") + pythonList({pad->padding()->Get(i), pad->padding()->Get(i + 1)});
      use("pad", movable, {'[' + edges + ']', number(type, pad->value())});
    } else if (const auto *concat = op.params_as_ConcatOpParams()) {
      use("ttnn.concat", movable, {join(concat->dim())});
    } else if (op.params_as_EmbeddingOpParams()) {
      use("embedding", "bf16",
          {call.inputs[0].element == U32 ? "unsigned=True" : "unsigned=False"});
    } else if (const auto *range = op.params_as_ArangeOpParams(); range && shape.size() == 1) {
      use("ttnn.arange", "f32 bf16 i32",
          {join(range->start()), join(range->start() + shape[0] * range->step()),
           join(range->step()), "dtype=" + deviceType(type), "device=device"});
      call.before = "tiles(";
      call.after = ", " + pythonList(shape) + ")";
    }
  }

  Call &call;
  ElementType type;
};

} // namespace

Call::Call(const fb::Command &command, const fb::Program &program, const Disabled &disabled,
           std::vector<std::string> names)
    : command(command), operands(std::move(names)) {
  auto typeOf = [&](uint32_t number) { return readType(*program.tensors()->Get(number)); };
  for (uint32_t number : *command.inputs())
    inputs.push_back(typeOf(number));
  while (operands.size() < inputs.size())
    operands.push_back(join('x', operands.size()));
  hostBecause = command.op_as_KernelOp() || command.outputs()->size() == 1
                    ? "TT-NN has no such op"
                    : "the host steers the program";
  if (command.outputs()->size() != 1 || command.op_as_KernelOp())
    return;
  output = typeOf(command.outputs()->Get(0));
  gives = output.element;
  std::vector<TensorType> tensors = {output};
  tensors.insert(tensors.end(), inputs.begin(), inputs.end());
  for (const TensorType &tensor : tensors)
    if (std::string reason = whyNotOnDevice(tensor); !reason.empty()) {
      hostBecause = reason;
      return;
    }
  Translator(*this).translate(command);
  applyWorkarounds(*this, disabled);
}

bool Call::is(std::string_view names) const {
  constexpr std::string_view package = "ttnn.";
  std::string_view name = function;
  if (name.starts_with(package))
    name.remove_prefix(package.size());
  return isAmong(name, names);
}

std::string Call::expression() const {
  auto append = [](std::string text, const std::vector<std::string> &parts) {
    for (const std::string &part : parts)
      text += (text.empty() ? "" : ", ") + part;
    return text;
  };
  std::string tensors = append("", operands);
  if (is("concat"))
    tensors = '[' + tensors + ']';
  std::string text = before + function + '(' + append(tensors, parameters) + ')' + after;
  if (deviceType(gives) == deviceType(output.element))
    return text;
  return "ttnn.typecast(" + text + ", " + deviceType(output.element) + ')';
}

std::string Call::precision() const {
  return hostBecause.empty() && output.element == F32 ? "as little as TF32's 11 bits" : "";
}

std::string deviceType(ElementType type) {
  if (type == Bool)
    return "ttnn.bfloat16";
  return isAmong(info(type).name, "f32 bf16 i32 ui32") ? join("ttnn.", info(type).numpy) : "";
}

std::string pythonList(const Dims &values) {
  std::string text;
  for (int64_t value : values)
    text += join(text.empty() ? "" : ", ", value);
  return '[' + text + ']';
}

std::string pythonString(std::string_view text) {
  // Every escape that JSON writes here is also Python's.
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

} // namespace tenon::device
