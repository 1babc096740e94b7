#include "runtime/Sizes.h"

#include "runtime/ops/Check.h"

namespace tenon::runtime {
namespace {

using enum fb::FormulaKind;

size_t symbolCount(const fb::Program &program) {
  return flatbuffers::VectorLength(program.symbols());
}

size_t valueCount(const fb::Program &program) {
  return symbolCount(program) + flatbuffers::VectorLength(program.formulas());
}

bool refersToValue(const fb::Program &program, int64_t stored) {
  return stored < 0 && size_t(~stored) < valueCount(program);
}

const fb::Formula &formulaAt(const fb::Program &program, size_t position) {
  return *program.formulas()->Get(position - symbolCount(program));
}

/// Empty if it overflows.
std::optional<int64_t> evaluate(const fb::Formula &formula, std::span<const int64_t> earlier) {
  if (formula.kind() == Constant)
    return formula.lhs();
  int64_t lhs = earlier[formula.lhs()];
  int64_t rhs = earlier[formula.rhs()];
  int64_t result = 0;
  switch (formula.kind()) {
  case Add:
    return __builtin_add_overflow(lhs, rhs, &result) ? std::nullopt : std::optional(result);
  case Multiply:
    return __builtin_mul_overflow(lhs, rhs, &result) ? std::nullopt : std::optional(result);
  case Quotient:
    rhs = std::max<int64_t>(rhs, 1);
    return lhs / rhs - (lhs % rhs < 0 ? 1 : 0);
  case Minimum:
    return std::min(lhs, rhs);
  default:
    return std::max(lhs, rhs);
  }
}

/// Writes formulas as Python would. They share operands, so the text is cut off at some length.
class Printer {
public:
  explicit Printer(const fb::Program &program) : program(program) {}

  std::string print(size_t position) {
    if (--stepsLeft < 0)
      return "...";
    if (position < symbolCount(program))
      return program.symbols()->Get(position)->name()->str();
    const fb::Formula &formula = formulaAt(program, position);
    switch (formula.kind()) {
    case Constant:
      return std::to_string(formula.lhs());
    case Add: {
      std::string lhs = print(formula.lhs());
      std::string rhs = print(formula.rhs());
      return rhs.starts_with('-') ? join(lhs, " - ", rhs.substr(1)) : join(lhs, " + ", rhs);
    }
    case Multiply: {
      // The compiler puts a coefficient last.
      std::string lhs = printFactor(formula.lhs());
      std::string rhs = printFactor(formula.rhs());
      return rhs == "-1" ? "-" + lhs : join(rhs, " * ", lhs);
    }
    case Quotient: {
      std::string lhs = printFactor(formula.lhs());
      return join(lhs, " // ", printFactor(formula.rhs(), /*isDivisor=*/true));
    }
    default: {
      std::string lhs = print(formula.lhs());
      return join(formula.kind() == Minimum ? "min(" : "max(", lhs, ", ", print(formula.rhs()),
                  ")");
    }
    }
  }

private:
  std::string printFactor(size_t position, bool isDivisor = false) {
    auto kind = position < symbolCount(program) ? Constant : formulaAt(program, position).kind();
    bool bindsLoosely = kind == Add || kind == Quotient || (isDivisor && kind == Multiply);
    return bindsLoosely ? "(" + print(position) + ")" : print(position);
  }

  const fb::Program &program;
  int stepsLeft = 100;
};

/// Says where each symbol comes from that the value at `position` depends on.
std::string describeSymbols(const fb::Program &program, std::span<const Input> inputs,
                            std::span<const int64_t> values, size_t position) {
  std::vector<bool> isUsed(valueCount(program));
  isUsed[position] = true;
  for (size_t user = position + 1; user-- > symbolCount(program);) {
    const fb::Formula &formula = formulaAt(program, user);
    if (isUsed[user] && formula.kind() != Constant)
      isUsed[formula.lhs()] = isUsed[formula.rhs()] = true;
  }
  std::string text;
  for (size_t number = 0; number < symbolCount(program); ++number) {
    const fb::Symbol &symbol = *program.symbols()->Get(number);
    if (isUsed[number])
      text += join(text.empty() ? "" : "; ", symbol.name()->str(), " is ", values[number],
                   ", from dimension ", symbol.dim(), " of ", inputs[symbol.input()].title());
  }
  return text;
}

} // namespace

void verifyFormulas(const fb::Program &program) {
  size_t variables = flatbuffers::VectorLength(program.variables());
  for (size_t number = 0; number < symbolCount(program); ++number) {
    const fb::Symbol &symbol = *program.symbols()->Get(number);
    require(symbol.input() + variables < program.inputs()->size() &&
                symbol.dim() < program.inputs()->Get(symbol.input())->shape()->size(),
            "a symbol is no dimension of an input");
  }

  // FlatBuffers' verifier checks only the alignment of a list's length.
  require(!program.formulas() || program.formulas()->size() == 0 ||
              reinterpret_cast<uintptr_t>(program.formulas()->Data()) % alignof(fb::Formula) == 0,
          "a list is misaligned");
  for (size_t position = symbolCount(program); position < valueCount(program); ++position) {
    const fb::Formula &formula = formulaAt(program, position);
    require(formula.kind() <= fb::FormulaKind::MAX, "a formula is of an unknown kind");
    require(formula.kind() == Constant ||
                (uint64_t(formula.lhs()) < position && uint64_t(formula.rhs()) < position),
            "a formula refers to a later one");
  }

  if (!program.constraints())
    return;
  auto exists = [&](uint32_t position) { return position < valueCount(program); };
  // Shared lists could make a message as long as the square of the file.
  constexpr size_t mostShown = 4096;
  for (const fb::Constraint *constraint : *program.constraints())
    require(exists(constraint->value()) && constraint->shown()->size() <= mostShown &&
                std::all_of(constraint->shown()->begin(), constraint->shown()->end(), exists),
            "a constraint refers to a formula that does not exist");
}

std::string describeSize(const fb::Program &program, int64_t stored) {
  return refersToValue(program, stored) ? Printer(program).print(~stored) : std::to_string(stored);
}

Port portOf(const fb::Program &program, const TensorType &stored) {
  Port port{.type = stored, .formulas = std::vector<std::string>(stored.rank())};
  Dims fixed = stored.shape;
  for (size_t dim = 0; dim < fixed.size(); ++dim) {
    if (!refersToValue(program, stored.shape[dim]))
      continue;
    port.formulas[dim] = describeSize(program, stored.shape[dim]);
    port.type.shape[dim] = Port::open;
    fixed[dim] = 1;
  }
  product(fixed);
  return port;
}

Sizes::Sizes(const fb::Program &program, std::span<const Input> inputs,
             std::span<const TensorType> given) {
  values.reserve(valueCount(program));
  for (size_t number = 0; number < symbolCount(program); ++number) {
    const fb::Symbol &symbol = *program.symbols()->Get(number);
    values.push_back(given[symbol.input()].shape[symbol.dim()]);
  }
  while (values.size() < valueCount(program)) {
    std::optional<int64_t> value = evaluate(formulaAt(program, values.size()), values);
    if (!value)
      fail("the inputs are too large for the arithmetic on their sizes: ",
           describeSymbols(program, inputs, values, values.size()));
    values.push_back(*value);
  }

  if (!program.constraints())
    return;
  for (const fb::Constraint *constraint : *program.constraints()) {
    int64_t value = values[constraint->value()];
    if (constraint->is_equation() ? value == 0 : value >= 0)
      continue;
    std::vector<std::string> shown;
    for (uint32_t position : *constraint->shown())
      shown.push_back(std::to_string(values[position]));
    fail(fillIn(constraint->message()->str(), shown), " (",
         describeSymbols(program, inputs, values, constraint->value()), ")");
  }
}

} // namespace tenon::runtime
