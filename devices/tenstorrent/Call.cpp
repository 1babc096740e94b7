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

// The element types that TT-NN computes on, finds extremes of, and rearranges.
constexpr std::string_view floats = "f32 bf16", reducible = "f32 bf16 i1",
                           movable = "f32 bf16 i1 i32 ui32";

constexpr const char *precise = "compute_kernel_config=PRECISE";

std::string number(ElementType type, const void *bits) {
  if (isIntegral(type) && type != Bool)
    return join(load<int64_t>(type, bits));
  auto value = load<double>(type, bits);
  return std::isfinite(value) ? join(std::setprecision(9), std::showpoint, value)
                              : join("float(\"", value, "\")");
}

std::string list(const flatbuffers::Vector<int64_t> *values) {
  return pythonList(readDims(values));
}

/// Why the device cannot hold a tensor; empty if it can.
std::string whyNotOnDevice(const TensorType &type, int64_t mostDimensions) {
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
  Translator(Call &call, Release release)
      : call(call), release(release), type(call.output.element) {}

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
      translate(*op);
    else if (const auto *op = command.op_as_PoolingOp())
      translate(*op);
    else if (const auto *op = command.op_as_CompositeOp())
      translate(*op);
  }

private:
  void use(std::string_view function, std::string_view types,
           std::vector<std::string> parameters = {}) {
    call.function = function;
    call.parameters = std::move(parameters);
    call.declinedBecause =
        isAmong(info(type).name, types) ? "" : join("TT-NN has this op only for ", types);
  }

  template <class Op>
  std::vector<std::string> window(const Op &op, const std::string &other) const {
    Dims padding = readDims(op.padding());
    int64_t top = padding[0], left = padding[1], bottom = padding[2], right = padding[3];
    return {"padding=" + pythonList({top, bottom, left, right}), "stride=" + list(op.stride()),
            "dilation=" + list(op.dilation()), other, "shape=" + pythonList(call.output.shape)};
  }

  void translate(const fb::ConvolutionOp &op) {
    use("conv2d", floats, window(op, join("groups=", op.groups())));
    // As OIHW, each small filter would fill a whole tile.
    TensorType &filters = call.inputs[1];
    call.parameters.push_back("filter_shape=" + pythonList(filters.shape));
    filters.shape = {filters.shape[0], filters.size() / filters.shape[0]};
  }

  void translate(const fb::PoolingOp &op) {
    if (op.combiner() == EltwiseOpType::Maximum)
      use("max_pool2d", "bf16", window(op, "kernel_size=" + list(op.kernel())));
  }

  void translate(const fb::EltwiseOp &op) {
    EltwiseOpType kind = op.type();
    type = call.inputs.back().element;
    for (const ElementwiseFunction &function : elementwiseFunctions)
      if (function.kind == kind && isAmong(info(type).name, function.types)) {
        use(join("ttnn.", function.name), function.types);
        call.listedWorkarounds = function.workarounds;
      }
    if (call.function.empty())
      call.declinedBecause = join("TT-NN has no ", info(kind).ttnnName, " of ", info(type).name);
    call.gives = type;
    if (const auto *bounds = op.params_as_ClampOpParams())
      call.parameters = {number(type, bounds->min()), number(type, bounds->max())};
    if (kind == EltwiseOpType::Typecast && !call.function.empty())
      completeTypecast();
    if (kind == EltwiseOpType::BitcastConvert && !call.function.empty()) {
      call.gives = call.output.element;
      call.parameters = {deviceType(call.gives)};
      call.replaceBy("reinterpret");
    }
  }

  void completeTypecast() {
    if (call.output.element == Bool) {
      call.function = "ttnn.nez";
    } else if (isAmong(info(call.output.element).name, "f32 bf16 i32")) {
      call.gives = call.output.element;
      call.parameters = {deviceType(call.gives)};
    } else {
      call.declinedBecause = "TT-NN has no such typecast";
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
    use("ttnn.matmul", floats, {precise});
    if (op.contract_lhs()->Get(0) == 1)
      call.parameters.emplace_back("transpose_a=True");
    if (op.contract_rhs()->Get(0) == 2)
      call.parameters.emplace_back("transpose_b=True");
  }

  void translate(const fb::ReductionOp &op) {
    using enum EltwiseOpType;
    std::vector<std::string> parameters = {list(op.dims()), "keepdim=True", precise};
    if (op.combiner() == Add)
      use("ttnn.sum", floats, parameters);
    else if (op.combiner() == Maximum)
      use("ttnn.max", reducible, parameters);
    else if (op.combiner() == Minimum)
      use("ttnn.min", reducible, parameters);
    else if (op.dims()->size() == 1)
      use("ttnn.prod", "bf16", {join(op.dims()->Get(0)), "keepdim=True"});
    call.before = "reshape(";
    call.after = ", " + pythonList(call.output.shape) + ")";
  }

  void translate(const fb::DataMovementOp &op) {
    const Dims &shape = call.output.shape;
    if (op.params_as_CopyOpParams()) {
      // Tensors on the device are never written, so a copy may be the same one.
      use("reshape", movable, {pythonList(shape)});
    } else if (const auto *permute = op.params_as_PermuteOpParams()) {
      use("ttnn.permute", movable, {list(permute->permutation())});
    } else if (op.params_as_BroadcastOpParams()) {
      use("broadcast", movable, {pythonList(shape)});
    } else if (const auto *slice = op.params_as_SliceOpParams()) {
      Dims ends = readDims(slice->begins()), steps = readDims(slice->steps());
      for (size_t dim = 0; dim < ends.size(); ++dim)
        ends[dim] += (shape[dim] - 1) * steps[dim] + 1;
      use("ttnn.slice", movable, {list(slice->begins()), pythonList(ends), pythonList(steps)});
    } else if (const auto *pad = op.params_as_PadOpParams()) {
      std::string edges;
      for (size_t i = 0; i < pad->padding()->size(); i += 2)
        edges += (i ? ", " : "") + pythonList({pad->padding()->Get(i), pad->padding()->Get(i + 1)});
      use("pad", movable, {'[' + edges + ']', number(type, pad->value())});
    } else if (const auto *concat = op.params_as_ConcatOpParams()) {
      use("ttnn.concat", movable, {join(concat->dim())});
    } else if (op.params_as_EmbeddingOpParams()) {
      use("embedding", isAmong(info(call.inputs[0].element).name, "i32 ui32") ? "bf16" : "");
    } else if (const auto *range = op.params_as_ArangeOpParams(); range && shape.size() == 1) {
      translate(*range);
    }
  }

  /// It counts in i32, since floats would round each step.
  void translate(const fb::ArangeOpParams &range) {
    auto count = double(call.output.shape[0]);
    use("arange", "f32 bf16 i32",
        {join(range.start()), join(range.step()), join(call.output.shape[0]), "device"});
    call.gives = I32;
    if (std::abs(double(range.start())) + count * std::abs(double(range.step())) > INT32_MAX)
      call.declinedBecause = "TT-NN counts in i32";
  }

  void translate(const fb::CompositeOp &op) {
    using enum fb::CompositeOpType;
    Dims transposed = readDims(op.transposed());
    for (int64_t i : transposed)
      if (0 <= i && i < std::ssize(call.inputs))
        call.operands[i] = "ttnn.transpose(" + call.operands[i] + ", -2, -1)";
    double value = op.number();
    std::string epsilon = "epsilon=" + number(F64, &value);
    size_t count = call.inputs.size();
    bool hasRows = call.output.rank() > 0;
    if (op.type() == CacheUpdate && count == 3)
      use("update_cache", floats, {"int(" + number(F64, &value) + ')'});
    else if ((op.type() == Attention || op.type() == GuardedAttention) &&
             (count == 3 || count == 4))
      attend(op.type() == GuardedAttention, value);
    else if (op.type() == Softmax && count == 1 && hasRows)
      useLayer("ttnn.softmax", {}, {"dim=-1", "numeric_stable=True", precise});
    else if (op.type() == LayerNorm && count >= 1 && count <= 3 && hasRows)
      useLayer("ttnn.layer_norm", {"weight", "bias"}, {epsilon, precise});
    else if (op.type() == RmsNorm && count >= 1 && count <= 3 && hasRows)
      useLayer("ttnn.rms_norm", {"weight", "bias"}, {epsilon, precise});
    else if (op.type() == Linear && count == 3)
      useLayer("ttnn.linear", {"bias"}, {precise}, /*positional=*/2);
    else if (op.type() == Gelu && count == 1)
      useLayer("ttnn.gelu", {}, {"fast_and_approximate_mode=False"});
    else if (op.type() == GeluByTanh && count == 1 && release >= Release{0, 81})
      useLayer("ttnn.gelu", {}, {"variant=ttnn.GeluVariant.Tanh"});
    else if (op.type() == Silu && count == 1)
      useLayer("ttnn.silu", {}, {});
    if (std::ranges::count(transposed, count)) {
      call.before = "ttnn.transpose(" + call.before;
      call.after += ", -2, -1)";
    }
  }

  /// Computes in f32 unless all is bf16. The operands after the `positional` ones have `keywords`.
  void useLayer(std::string_view function, const std::vector<std::string> &keywords,
                std::vector<std::string> parameters, size_t positional = 1) {
    use(function, floats, std::move(parameters));
    if (std::ranges::count(call.inputs, F32, &TensorType::element))
      call.gives = F32;
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (call.inputs[i].element != call.gives)
        call.operands[i] = "cast(" + call.operands[i] + ", " + deviceType(call.gives) + ')';
      if (i >= positional)
        call.operands[i] = keywords[i - positional] + '=' + call.operands[i];
    }
  }

  void attend(bool isGuarded, double scale) {
    // Flash attention takes only bf16, with heads of one size that fill their tiles.
    auto headSize = [&](size_t number) {
      const Dims &shape = call.inputs[number].shape;
      Dims transposed = readDims(call.command.op_as_CompositeOp()->transposed());
      return shape.size() == 3 ? shape[2 - std::ranges::count(transposed, number) % 2] : 0;
    };
    bool isFlash = headSize(0) == headSize(2) && headSize(0) % tileWidth == 0;
    for (size_t i : {0, 1, 2})
      isFlash &= call.inputs[i].element == BF16;
    // It also divides the bias by the scale.
    isFlash &= scale >= 0x1p-20;
    use(isFlash ? "attention" : "attention_in_steps", floats, {"scale=" + number(F64, &scale)});
    call.gives = isFlash ? BF16 : F32;
    if (isGuarded && call.operands.size() == 4) {
      call.before = "zero_masked_rows(";
      call.after = ", " + call.operands[3] + ')';
    }
  }

  Call &call;
  Release release;
  ElementType type;
};

} // namespace

Call::Call(const fb::Command &command, const fb::Program &program, const Setup &setup,
           std::vector<std::string> names)
    : command(command), operands(std::move(names)) {
  auto typeOf = [&](uint32_t number) { return readType(*program.tensors()->Get(number)); };
  for (uint32_t number : *command.inputs())
    inputs.push_back(typeOf(number));
  while (operands.size() < inputs.size())
    operands.push_back(join('x', operands.size()));
  declinedBecause = command.op_as_KernelOp() || command.outputs()->size() == 1
                        ? "TT-NN has no such op"
                        : "the host steers the program";
  if (command.outputs()->size() != 1 || command.op_as_KernelOp())
    return;
  output = typeOf(command.outputs()->Get(0));
  gives = output.element;
  // A tensor may have more dimensions than the ops that rearrange or compute take.
  const fb::DataMovementOp *movement = command.op_as_DataMovementOp();
  bool isCopy = movement && movement->params_as_CopyOpParams();
  std::vector<TensorType> tensors = {output};
  tensors.insert(tensors.end(), inputs.begin(), inputs.end());
  for (const TensorType &tensor : tensors)
    if (std::string reason = whyNotOnDevice(tensor, isCopy ? 8 : 4); !reason.empty()) {
      declinedBecause = reason;
      return;
    }
  Translator(*this, setup.release).translate(command);
  applyWorkarounds(*this, setup);
}

std::string_view Call::name() const {
  constexpr std::string_view package = "ttnn.";
  return std::string_view(function).substr(function.starts_with(package) ? package.size() : 0);
}

void Call::replaceBy(std::string helper) {
  function = std::move(helper);
  isReplaced = true;
}

bool Call::is(std::string_view names) const { return isAmong(name(), names); }

std::string Call::expression() const {
  auto append = [](std::string text, const std::vector<std::string> &parts) {
    for (const std::string &part : parts)
      text += (text.empty() ? "" : ", ") + part;
    return text;
  };
  std::string tensors = append("", operands);
  if (is("concat exact_concat"))
    tensors = '[' + tensors + ']';
  std::string text = before + function + '(' + append(tensors, parameters) + ')' + after;
  if (deviceType(gives) == deviceType(output.element))
    return text;
  return "ttnn.typecast(" + text + ", " + deviceType(output.element) + ')';
}

std::string Call::precision() const {
  bool isExact = command.op_as_DataMovementOp() ||
                 is("exact_clamp exact_maximum exact_minimum exact_where update_cache");
  return declinedBecause.empty() && output.element == F32 && !isExact
             ? "as little as TF32's 11 bits"
             : "";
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
