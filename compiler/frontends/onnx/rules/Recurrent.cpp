// `RNN`, `GRU` and `LSTM`, each as a loop that serves any length.
#include "compiler/frontends/onnx/rules/Activations.h"
#include "compiler/frontends/onnx/rules/Common.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

enum Input : uint8_t { Steps, Weights, Recurrence, Biases, Lengths, FirstState, Peepholes = 7 };

/// An activation with its parameters.
struct Function {
  Tensor operator()(Tensor x) const { return activation->formula(x, parameters[0], parameters[1]); }

  const Activation *activation;
  std::array<double, 2> parameters;
};

/// One direction of a layer.
struct Cell {
  /// The part for gate `number` of a tensor that has them side by side.
  Tensor gate(Tensor all, int64_t number, int64_t count = 1) const {
    return all.slice(-1, width * number, width * (number + count));
  }
  Tensor clipped(Tensor x) const { return limit ? clip(x, -*limit, *limit) : x; }
  /// What the hidden state adds to some of the gates.
  Tensor recur(Tensor hidden, int64_t first, int64_t count) const {
    return matmul(hidden, gate(recurrence, first, count), hidden.element()) +
           gate(bias, first, count);
  }

  const Node &node;
  int64_t direction;
  Size width;
  /// [width, gates * width], and [gates * width]
  Tensor recurrence, bias;
  ArrayRef<Function> functions;
  std::optional<double> limit;
};

// A step takes what the input adds to the gates, and the state, of which the hidden one is first.

Tensors plainStep(const Cell &cell, Tensor fromInput, const Tensors &state) {
  return {cell.functions[0](cell.clipped(fromInput + cell.recur(state[0], 0, 1)))};
}

Tensors gruStep(const Cell &cell, Tensor fromInput, const Tensors &state) {
  enum : uint8_t { Update, Reset, Candidate };
  Tensor hidden = state[0];
  Tensor gates = cell.gate(fromInput, Update, 2) + cell.recur(hidden, Update, 2);
  gates = cell.functions[0](cell.clipped(gates));
  Tensor update = cell.gate(gates, Update), reset = cell.gate(gates, Reset);
  Tensor fromHidden = cell.node.flag("linear_before_reset")
                          ? reset * cell.recur(hidden, Candidate, 1)
                          : cell.recur(reset * hidden, Candidate, 1);
  Tensor candidate = cell.functions[1](cell.clipped(cell.gate(fromInput, Candidate) + fromHidden));
  return {(1 - update) * candidate + update * hidden};
}

Tensors lstmStep(const Cell &cell, Tensor fromInput, const Tensors &state) {
  enum : uint8_t { In, Out, Forget, Candidate };
  Tensor gates = fromInput + cell.recur(state[0], In, 4);
  Tensor peepholes = cell.node.optionalInput(Peepholes);
  auto open = [&](int64_t number, Tensor memory) {
    Tensor sum = cell.gate(gates, number);
    if (peepholes)
      sum =
          sum +
          memory * cell.gate(widen(peepholes), number).slice(0, cell.direction, cell.direction + 1);
    return cell.functions[0](cell.clipped(sum));
  };
  Tensor in = open(In, state[1]);
  Tensor forget = cell.node.flag("input_forget") ? 1 - in : open(Forget, state[1]);
  Tensor memory =
      forget * state[1] + in * cell.functions[1](cell.clipped(cell.gate(gates, Candidate)));
  return {open(Out, memory) * cell.functions[2](memory), memory};
}

struct Layer {
  int64_t gates, states;
  std::initializer_list<StringLiteral> activations;
  Tensors (*step)(const Cell &, Tensor, const Tensors &);
};

constexpr Layer plain{1, 1, {"Tanh"}, plainStep};
constexpr Layer gru{3, 1, {"Sigmoid", "Tanh"}, gruStep};
constexpr Layer lstm{4, 2, {"Sigmoid", "Tanh", "Tanh"}, lstmStep};

/// Those of each direction in turn. An activation that has a parameter takes the next of the list.
SmallVector<Function> functionsOf(const Node &node, const Layer &layer, int64_t directions) {
  SmallVector<StringRef> names = node.texts("activations");
  for (int64_t direction = names.empty() ? 0 : directions; direction < directions; ++direction)
    llvm::append_range(names, layer.activations);
  need(names.size() >= directions * layer.activations.size(), "more activations");
  std::array given = {node.reals("activation_alpha"), node.reals("activation_beta")};
  SmallVector<Function> functions;
  for (StringRef name : names) {
    Function &function = functions.emplace_back(&activationNamed(name));
    for (auto [value, declared, list] :
         llvm::zip(function.parameters, function.activation->parameters, given)) {
      bool takesOne = !declared.first.empty() && !list.empty();
      value = takesOne ? list.front() : declared.second;
      list.erase(list.begin(), list.begin() + (takesOne ? 1 : 0));
    }
  }
  return functions;
}

/// `fromInput` is [steps, batch, gates * width]. Gives all hidden states, and then the last state.
Tensors run(const Layer &layer, const Cell &cell, Tensor fromInput, Tensors state,
            bool isReversed) {
  Converter &b = cell.node.b;
  Size steps = fromInput.size(0);
  Tensor count = b.number(steps), lengths = cell.node.optionalInput(Lengths);
  if (lengths) {
    lengths = lengths.toIndex().reshape({fromInput.size(1), 1});
    b.check((lengths >= 0) & (lengths <= count), "has the length {0}, but {1} steps",
            {lengths, count});
  }
  fromInput = nonEmpty(b, fromInput, 0);
  state.push_back(emptyRows(b, steps, state[0].shape(), state[0].element()));
  state = repeat(b, count, state, [&](Tensor number, const Tensors &old) {
    Tensor time = isReversed ? count - 1 - number : number;
    Tensors next = layer.step(cell, fromInput.take(0, time), old);
    Tensor output = lengths ? where(time < lengths, next[0], 0) : next[0];
    for (auto [own, before] : llvm::zip(next, old))
      own = lengths ? where(time < lengths, own, before) : own;
    next.push_back(putRow(old.back(), time, output));
    return next;
  });
  state.insert(state.begin(), b.sliceDim(state.pop_back_val(), 0, 0, steps));
  return state;
}

/// ONNX Runtime's quantizer stores weights transposed, with a scale and a zero point for each
/// direction or each column. The activations stay floats.
Tensor dequantizedWeights(const Node &node, size_t input) {
  size_t scales = Peepholes + 1 + 2 * (input - Weights);
  Tensor codes = node.input(input).expectRank(3).transpose(1, 2);
  auto aligned = [&](Tensor x) {
    return x.to(node.b.builder.getF32Type())
        .reshape(join({x.shape(), Shape(std::max<int64_t>(3 - x.rank(), 0), 1)}));
  };
  return (aligned(codes) - aligned(node.input(scales + 1))) * aligned(node.input(scales));
}

template <const Layer &layer, bool isQuantized = false>
Results recurrent(const Node &node) {
  auto given = [&](size_t input) {
    return isQuantized && input <= Recurrence ? dequantizedWeights(node, input) : node.input(input);
  };
  bool hasBatchFirst = node.flag("layout");
  auto stepsFirst = [&](Tensor x) { return hasBatchFirst ? x.transpose(0, 1) : x; };
  Tensor x = stepsFirst(floatsOf(node.input(Steps)).expectRank(3));
  StringRef order = node.choice("direction", {"forward", "reverse", "bidirectional"});
  int64_t directions = order == "bidirectional" ? 2 : 1;
  Size width = given(Recurrence).expectRank(3).size(2), all = width * layer.gates;
  need(!node.has("hidden_size") || width == node.integer("hidden_size"),
       "weights of its `hidden_size`");
  SmallVector<Function> functions = functionsOf(node, layer, directions);

  SmallVector<Tensors> outputs(1 + layer.states);
  for (int64_t direction : llvm::seq(directions)) {
    auto own = [&](size_t input, const Shape &shape, bool isState = false) {
      if (!node.optionalInput(input) && input > Recurrence)
        return node.b.zeros(shape, x.element());
      Tensor both = given(input).expectRank(1 + std::ssize(shape)).to(x.element());
      both = isState ? stepsFirst(both) : both;
      need(demandEqual(both.shape(), join({directions, shape})), "the shape ",
           join({directions, shape}), " in its input ", input, ", not ", both.shape());
      return both.slice(0, direction, direction + 1).squeeze(0);
    };
    Tensor biases = own(Biases, all * 2);
    Cell cell{.node = node,
              .direction = direction,
              .width = width,
              .recurrence = own(Recurrence, {all, width}).transpose(0, 1),
              .bias = biases.slice(0, all, all * 2),
              .functions = ArrayRef(functions).drop_front(direction * layer.activations.size()),
              .limit = node.has("clip") ? std::optional(node.real("clip")) : std::nullopt};
    // What the input adds to the gates is one product for all steps.
    Tensor fromInput = matmul(x, own(Weights, {all, x.size(2)}).transpose(0, 1), x.element());
    Tensors state;
    for (int64_t number : llvm::seq(layer.states))
      state.push_back(own(FirstState + number, {x.size(1), width}, /*isState=*/true));
    bool isReversed = direction == 1 || order == "reverse";
    Tensors results = run(layer, cell, fromInput + biases.slice(0, 0, all), state, isReversed);
    for (auto [list, result] : llvm::zip(outputs, results))
      list.push_back(result);
  }

  Results results;
  for (const Tensors &list : outputs) {
    Tensor both = stack(list, -3).to(node.input(Steps).element());
    results.push_back(hasBatchFirst ? both.moveDim(-2, 0) : both);
  }
  return results;
}

} // namespace

Rules recurrentRules() {
  return {{"RNN", recurrent<plain>},
          {"GRU", recurrent<gru>},
          {"LSTM", recurrent<lstm>},
          {"ms.DynamicQuantizeLSTM", recurrent<lstm, /*isQuantized=*/true>}};
}

} // namespace tenon::onnx
