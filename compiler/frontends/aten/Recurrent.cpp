// The recurrent layer that PyTorch keeps whole, as a loop that serves any length.
#include "compiler/frontends/aten/Rule.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::aten {
namespace {

struct LstmState {
  Tensor hidden, cell;
};

/// `gates` are [batch, 4 * hidden]: the input gate, the forget gate, the candidate, the output
/// gate.
LstmState lstmCell(Tensor gates, Tensor cell) {
  Size width = cell.size(1);
  auto gate = [&](int64_t number) { return gates.slice(1, width * number, width * (number + 1)); };
  Tensor nextCell = sigmoid(gate(1)) * cell + sigmoid(gate(0)) * tanh(gate(2));
  return {.hidden = sigmoid(gate(3)) * tanh(nextCell), .cell = nextCell};
}

/// One direction of one layer, for an input of [steps, batch, features].
Results lstmLayer(const Call &op) {
  constexpr int64_t lstmMode = 2;
  need(op.integer("mode") == lstmMode && op.ints("batch_sizes").empty(), "an LSTM without packing");
  ttir::Builder &b = op.b;
  Tensor x = op.tensor("input").expectRank(3);
  Type wide = computeType(x.element());
  auto project = [&](Tensor rows, Call::Name weight) {
    return matmul(rows, op.tensor(weight).expectRank(2).transpose(0, 1), wide);
  };
  // What the input adds to the gates is one product for all steps.
  Tensor fromInput = project(x, "weight0");
  if (op.flag("has_biases"))
    fromInput = fromInput + (op.as("weight2", wide) + op.as("weight3", wide));

  Shape stateShape = {x.size(1), op.size("hidden_size")};
  Tensor length = b.size(x.size(0), b.builder.getI64Type());
  enum : uint8_t { Step, Hidden, Cell, Outputs };
  auto goesOn = [&](ValueRange state) {
    return ttir::Builder::Values{Tensor(b, state[Step]) < length};
  };
  auto advance = [&](ValueRange state) {
    Tensor step(b, state[Step]), time = op.flag("reverse") ? length - 1 - step : step;
    Tensor gates = fromInput.take(0, time) + project({b, state[Hidden]}, "weight1");
    auto [hidden, cell] = lstmCell(gates, {b, state[Cell]});
    Tensor outputs = Tensor(b, state[Outputs]).scatter(time, 0, hidden.unsqueeze(0));
    return ttir::Builder::Values{step + 1, hidden, cell, outputs};
  };
  auto initial = [&](Call::Name name) { return fit(op.as(name, wide), stateShape); };
  Tensor noOutputs = b.zeros(join({x.size(0), stateShape}), wide);
  auto last = b.whileLoop({scalarLike(length, 0), initial("hx_"), initial("cx_"), noOutputs},
                          goesOn, advance);
  Tensor noWorkspace;
  return {Tensor(b, last[Outputs]), Tensor(b, last[Hidden]), Tensor(b, last[Cell]), noWorkspace};
}

} // namespace

Rules recurrentRules() { return {{"mkldnn_rnn_layer", lstmLayer}}; }

} // namespace tenon::aten
