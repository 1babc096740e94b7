#include "devices/tenstorrent/Call.h"

#include "base/Elements.h"
#include "format/Elementwise.h"
#include "runtime/ops/Ops.h"

#include <iomanip>
#include <nlohmann/json.hpp>

namespace tenon::device {

using namespace runtime;
using enum ElementType;

namespace {

bool isAmong(std::string_view word, std::string_view words) {
  return join(' ', words, ' ').find(join(' ', word, ' ')) != std::string::npos;
}

struct Row {
  /// Tenon's names of the ops, and the element types that TT-NN has them for.
  std::string_view names, types;
  /// TT-NN's name, if it differs.
  std::string_view function = "";
};

constexpr Row elementwiseRows[] = {
    {"abs neg sign ceil floor round square sqrt rsqrt exp expm1 log tanh sin cos tan erf erfc "
     "isfinite cbrt log1p acos asin atan cosh sinh acosh asinh atanh lgamma digamma multiply "
     "divide fmod "
     "maximum minimum atan2 eq ne lt le gt ge where",
     "f32 bf16"},
    {"add subtract clamp", "f32 bf16 i32"},
    {"bitwise_and bitwise_or bitwise_xor bitwise_not", "i32"},
    {"typecast", "f32 bf16 i32 i1"},
    {"sigmoid", "f32 bf16", "sigmoid_accurate"},
    {"pow_tensor", "f32 bf16", "pow"},
    {"bitwise_and multiply minimum", "i1", "logical_and"},
    {"bitwise_or add maximum", "i1", "logical_or"},
    {"bitwise_xor ne", "i1", "logical_xor"},
    {"bitwise_not", "i1", "logical_not"},
};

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
    else if (const auto *op = command.op_as_PoolingOp();
             op && op->combiner() == EltwiseOpType::Maximum)
      use("max_pool2d", "bf16", window(*op, "kernel_size=" + list(op->kernel())));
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
    const auto &p = *op.padding();
    return {"padding=" + pythonList({p[0], p[2], p[1], p[3]}), "stride=" + list(op.stride()),
            "dilation=" + list(op.dilation()), other, "shape=" + pythonList(call.output.shape)};
  }

  void translate(const fb::EltwiseOp &op) {
    std::string_view name = info(op.type()).ttnnName;
    type = call.inputs.back().element;
    for (const Row &row : elementwiseRows)
      if (isAmong(name, row.names) && isAmong(info(type).name, row.types))
        use(join("ttnn.", row.function.empty() ? name : row.function), row.types);
    if (call.function.empty())
      call.hostBecause = join("TT-NN has no ", name, " of ", info(type).name);
    call.gives = type;
    if (const auto *bounds = op.params_as_ClampOpParams())
      call.parameters = {number(type, bounds->min()), number(type, bounds->max())};
    if (op.type() != EltwiseOpType::Typecast)
      return;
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
    if (op.combiner() != Multiply)
      use(op.combiner() == Add       ? "ttnn.sum"
          : op.combiner() == Maximum ? "ttnn.max"
                                     : "ttnn.min",
          op.combiner() == Add ? floats : movable,
          {list(op.dims()), "keepdim=True", "compute_kernel_config=PRECISE"});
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
  constexpr int64_t mostDimensions = 4;
  for (size_t i = 0; i <= inputs.size(); ++i) {
    const TensorType &type = i ? inputs[i - 1] : output;
    std::string lack = deviceType(type.element).empty()
                           ? join("TT-NN has no type ", info(type.element).name)
                       : type.size() == 0             ? "a tensor is empty"
                       : type.rank() > mostDimensions ? "TT-NN's ops take up to 4 dimensions"
                                                      : "";
    if (!lack.empty()) {
      hostBecause = lack;
      return;
    }
  }
  Translator(*this).translate(command);
  for (const Workaround &each : device::workarounds())
    if (hostBecause.empty() && std::ranges::find(disabled, each.name) == disabled.end() &&
        each.apply(*this)) {
      workarounds.emplace_back(each.name);
      if (!hostBecause.empty())
        hostBecause = each.reason;
    }
}

bool Call::is(std::string_view names) const {
  return isAmong(std::string_view(function).substr(function.starts_with("ttnn.") ? 5 : 0), names);
}

std::string Call::expression() const {
  auto append = [](std::string text, const std::vector<std::string> &parts) {
    for (const std::string &part : parts)
      text += (text.empty() ? "" : ", ") + part;
    return text;
  };
  std::string tensors = append("", operands);
  std::string text = before + function + '(' +
                     append(is("concat") ? '[' + tensors + ']' : tensors, parameters) + ')' + after;
  return deviceType(gives) == deviceType(output.element)
             ? text
             : "ttnn.typecast(" + text + ", " + deviceType(output.element) + ')';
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
