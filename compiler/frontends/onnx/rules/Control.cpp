// `If`, `Loop` and `Scan`. TTIR's branches and loops keep their shapes and compute no sizes, so a
// graph is first built on trial. One that does not suit them is written out instead.
#include "compiler/frontends/onnx/rules/Common.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::onnx {
namespace {

using Types = SmallVector<Type>;

/// A loop that cannot stay one is written out for at most this many trips.
constexpr int64_t mostUnrolled = 1024;

Types typesOf(ArrayRef<Tensor> tensors) { return Types(TypeRange(asValues(tensors))); }

/// Calls `build` with tensors of these types, and drops what it has built. Gives the cause of its
/// failure, or nothing.
std::string tryOut(Converter &b, TypeRange types, function_ref<void(const Tensors &)> build) {
  Block scratch;
  scratch.addArguments(types, SmallVector<Location>(types.size(), b.location));
  OpBuilder::InsertionGuard guard(b.builder);
  b.builder.setInsertionPointToEnd(&scratch);
  llvm::SaveAndRestore quantized(b.quantized, b.quantized);
  llvm::SaveAndRestore unrounded(b.unrounded, b.unrounded);
  // What may never run cannot demand anything of the sizes.
  llvm::SaveAndRestore assuming(b.symbols.isAssuming, true);
  int lessons = b.symbols.lessons();
  try {
    build(asTensors(b, scratch.getArguments()));
    return {};
  } catch (const base::Error &error) {
    // The conversion begins again, and knows more.
    if (b.symbols.lessons() != lessons)
      throw;
    return error.what();
  }
}

/// What a condition is, if that is the same in every call.
std::optional<bool> decide(Converter &b, Tensor condition) {
  std::optional<Shape> formula = b.formulasIn(condition);
  if (formula && (surely(formula->front() > 0) || surely(formula->front() <= 0)))
    return surely(formula->front() > 0);
  return std::nullopt;
}

//===--- If ---===//

Tensors branch(const Node &node, bool isThen) {
  return node.b.inlineGraph(node.graph(isThen ? "then_branch" : "else_branch"), {});
}

/// Computes both branches, and then chooses each result and its sizes.
Tensors chooseAfterBoth(const Node &node, Tensor condition) {
  Converter &b = node.b;
  auto guarded = [&](bool isThen) {
    Tensor isTaken = isThen ? condition : ~condition;
    llvm::SaveAndRestore taken(b.isTaken, b.isTaken ? b.isTaken & isTaken : isTaken);
    llvm::SaveAndRestore assuming(b.symbols.isAssuming, true);
    return branch(node, isThen);
  };
  Tensors ifTrue = guarded(true), ifFalse = guarded(false);
  need(ifTrue.size() == ifFalse.size(), "branches with as many outputs");
  Size choice = b.countIn(condition, /*most=*/1);
  Tensors results;
  for (auto [first, second] : llvm::zip(ifTrue, ifFalse)) {
    need(first.rank() == second.rank(), "branches whose outputs have one rank, not ", first.shape(),
         " and ", second.shape());
    for (int64_t dim : llvm::seq(first.rank())) {
      Size size = max(select(choice > 0, first.size(dim), second.size(dim)), 0);
      first = padDim(first, dim, 0, size - first.size(dim));
      second = padDim(second, dim, 0, size - second.size(dim));
    }
    results.push_back(where(condition, first, second));
  }
  return results;
}

Results conditional(const Node &node) {
  Converter &b = node.b;
  Tensor condition = node.scalarInput(0).toBool();
  if (std::optional<bool> isTrue = decide(b, condition))
    return branch(node, *isTrue);

  // Exporters test sizes to choose a rank. A call with other sizes gets a compile of its own.
  std::optional<Shape> formula = b.formulasIn(condition);
  if (formula && !isComputed(formula->front())) {
    bool isTypical = formula->front().typical() > 0;
    b.assume(isTypical ? formula->front() > 0 : formula->front() <= 0);
    return branch(node, isTypical);
  }

  // A flag among the inputs mostly chooses between graphs for different sizes.
  bool isFlag = b.wishForValues(condition);
  need(!isFlag || b.symbols.openDimensions.empty(),
       "its condition to be known when it is compiled");
  bool areAlike = false, haveSameRanks = true;
  tryOut(b, {}, [&](const Tensors &) {
    llvm::SaveAndRestore taken(b.isTaken, condition);
    Tensors ifTrue = branch(node, true), ifFalse = branch(node, false);
    areAlike = typesOf(ifTrue) == typesOf(ifFalse);
    for (auto [first, second] : llvm::zip(ifTrue, ifFalse))
      haveSameRanks &= first.rank() == second.rank();
  });
  if (formula && !haveSameRanks) {
    bool isTypical = formula->front().typical() > 0;
    b.check(isTypical ? condition : ~condition,
            "takes a branch whose results have another rank, and a rank cannot depend on values");
    return branch(node, isTypical);
  }
  need(areAlike || !isFlag,
       "its condition to be known when it is compiled, since its branches differ");
  if (!areAlike)
    return chooseAfterBoth(node, condition);
  llvm::SaveAndRestore assuming(b.symbols.isAssuming, true);
  auto build = [&](unsigned index) { return asValues(branch(node, index == 1)); };
  return asTensors(b, b.caseOf(condition.to(b.i32()), 2, build));
}

//===--- Loop and Scan ---===//

/// What one trip gives.
struct Trip {
  Tensor goesOn;
  Tensors state;
  /// Each is one row of a result.
  Tensors rows;
};

class Loop {
public:
  using Body = function_ref<Trip(Tensor number, const Tensors &state)>;

  /// It ends after `most` trips, or once a trip says so. `starts` is whether there is any.
  Loop(Converter &b, Tensor most, Tensor starts, Tensors first, Body body)
      : b(b), most(most), starts(starts), first(std::move(first)), body(body) {}

  /// The last state, and then the stacked rows.
  Tensors build() {
    Types types = typesOf(first);
    types.push_back(most.getType());
    std::string obstacle = tryOut(b, types, [&](const Tensors &given) {
      Trip trip = body(given.back(), Tensors(ArrayRef(given).drop_back()));
      need(typesOf(trip.state) == typesOf(first), "a state whose shapes stay the same");
      rowTypes = typesOf(trip.rows);
      takesAllTrips = decide(b, trip.goesOn) == true && decide(b, starts) == true;
    });
    if (!obstacle.empty())
      return unroll(obstacle);
    if (rowTypes.empty())
      return iterate({}).second;
    // If only the loop knows its length, it runs once to find that out.
    Size count = b.countIn(takesAllTrips ? maximum(most, 0) : iterate({}).first);
    Tensors room;
    for (Type type : rowTypes) {
      auto row = cast<RankedTensorType>(type);
      room.push_back(emptyRows(b, count, shapeOf(row), row.getElementType()));
    }
    Tensors results = iterate(room).second;
    for (Tensor &rows : llvm::drop_begin(results, first.size()))
      rows = b.sliceDim(rows, 0, 0, count);
    return results;
  }

private:
  /// Gives the number of trips, and the last state followed by `room` with its rows filled.
  std::pair<Tensor, Tensors> iterate(const Tensors &room) {
    enum : uint8_t { Number, GoesOn, Own };
    auto goesOn = [&](ValueRange all) {
      return asValues(Tensor(b, all[GoesOn]) & (Tensor(b, all[Number]) < most));
    };
    auto advance = [&](ValueRange all) {
      Tensor number(b, all[Number]);
      Trip trip = body(number, asTensors(b, all.slice(Own, first.size())));
      Tensors next{number + 1, trip.goesOn};
      next.append(trip.state);
      for (auto [rows, row] : llvm::zip(all.take_back(room.size()), trip.rows))
        next.push_back(putRow({b, rows}, number, row));
      return asValues(next);
    };
    Tensors all{b.number(0), b.isTaken ? starts & b.isTaken : starts};
    all.append(first);
    all.append(room);
    llvm::SaveAndRestore assuming(b.symbols.isAssuming, true);
    all = asTensors(b, b.whileLoop(asValues(all), goesOn, advance));
    return {all[Number], Tensors(ArrayRef(all).drop_front(Own))};
  }

  Tensors unroll(StringRef obstacle) {
    Trip trip{starts, first, {}};
    SmallVector<Tensors> rows;
    for (int64_t number = 0;; ++number) {
      Tensor goesOn = trip.goesOn & (b.number(number) < most);
      std::optional<bool> isKnown = decide(b, goesOn);
      if (!isKnown || number == mostUnrolled) {
        b.wishForValues(goesOn);
        base::fail("it can be written out only for a known number of trips, up to ", mostUnrolled,
                   ", and cannot stay a loop: ", obstacle.str());
      }
      if (!*isKnown)
        break;
      trip = body(b.number(number), trip.state);
      rows.resize(trip.rows.size());
      for (auto [list, row] : llvm::zip(rows, trip.rows))
        list.push_back(row);
    }
    for (const Tensors &list : rows)
      trip.state.push_back(stack(list, 0));
    return trip.state;
  }

  Converter &b;
  Tensor most, starts;
  Tensors first;
  Body body;
  Types rowTypes;
  bool takesAllTrips = false;
};

Tensor truth(Converter &b) { return b.scalar(b.builder.getI1Type(), 1); }

Trip tripOf(Tensor goesOn, ArrayRef<Tensor> outputs, size_t stateCount) {
  need(outputs.size() >= stateCount, "a body that gives its next state");
  return {goesOn, Tensors(outputs.take_front(stateCount)), Tensors(outputs.drop_front(stateCount))};
}

Results loop(const Node &node) {
  Converter &b = node.b;
  Region &graph = node.graph("body");
  bool isCounted = bool(node.optionalInput(0)), isConditional = bool(node.optionalInput(1));
  need(graph.getNumArguments() >= 2, "a body that takes the trip's number and the condition");
  auto body = [&](Tensor number, const Tensors &state) {
    Tensors inputs{number, truth(b)};
    // Some exporters declare these two as vectors.
    for (auto [input, declared] : llvm::zip(inputs, graph.getArgumentTypes()))
      if (auto type = dyn_cast<RankedTensorType>(declared))
        input = input.reshape(Shape(type.getRank(), 1));
    inputs.append(state);
    Tensors outputs = b.inlineGraph(graph, inputs);
    need(!outputs.empty(), "a body that gives a condition");
    Tensor goesOn = isCounted && !isConditional ? truth(b) : outputs.front().reshape({}).toBool();
    return tripOf(goesOn, ArrayRef(outputs).drop_front(), state.size());
  };
  Tensor most = isCounted ? node.scalarInput(0).toIndex() : b.number(INT64_MAX);
  Tensor starts = isConditional ? node.scalarInput(1).toBool() : truth(b);
  return Loop(b, most, starts, node.inputs(2), body).build();
}

Results scanSlices(const Node &node) {
  Converter &b = node.b;
  need(node.opset() >= 9, "opset 9 or later");
  Tensors first = node.inputs();
  size_t count = node.positive("num_scan_inputs");
  need(count <= first.size() && first.size() - count <= node.outputCount(),
       "more inputs or outputs");
  Tensors scanned(ArrayRef(first).take_back(count));
  first.pop_back_n(count);
  auto eachOf = [&](Node::Name name, size_t size) {
    Dims given = node.ints(name);
    need(given.empty() || given.size() == size, size, " values for `", name, "`");
    return given.empty() ? Dims(size, 0) : given;
  };
  for (auto [x, axis, isReversed] : llvm::zip(scanned, eachOf("scan_input_axes", count),
                                              eachOf("scan_input_directions", count))) {
    x = isReversed ? b.reverse(x.moveDim(axis, 0), int64_t{0}) : x.moveDim(axis, 0);
    need(demandEqual(x.size(0), scanned.front().size(0)), "inputs of one length");
  }

  auto body = [&](Tensor number, const Tensors &state) {
    Tensors inputs = state;
    for (Tensor x : scanned)
      inputs.push_back(take(b, x, 0, number));
    return tripOf(truth(b), b.inlineGraph(node.graph("body"), inputs), state.size());
  };
  Tensors results = Loop(b, b.number(scanned.front().size(0)), truth(b), first, body).build();
  size_t stacked = results.size() - first.size();
  for (auto [x, axis, isReversed] :
       llvm::zip(llvm::drop_begin(results, first.size()), eachOf("scan_output_axes", stacked),
                 eachOf("scan_output_directions", stacked)))
    x = (isReversed ? b.reverse(x, int64_t{0}) : x).moveDim(0, axis);
  return results;
}

} // namespace

Rules controlRules() { return {{"If", conditional}, {"Loop", loop}, {"Scan", scanSlices}}; }

} // namespace tenon::onnx
