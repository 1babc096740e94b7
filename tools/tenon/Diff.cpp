// `tenon diff`: finds the first op at which two configurations part, or that makes a NaN.

#include "base/Elements.h"
#include "base/FileKind.h"
#include "base/Strided.h"
#include "format/Elementwise.h"
#include "format/program_generated.h"
#include "tools/tenon/Commands.h"
#include "tools/tenon/Values.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"

#include <future>
#include <iostream>
#include <semaphore>

namespace tenon::cli {

using namespace runtime;

namespace {

using Finding = std::optional<std::string>;
using Tensors = std::span<const Tensor>;

/// The tensors of an op of the model, while its program waits.
struct Sight {
  const fb::ObserveOp *op = nullptr;
  std::vector<Tensor> tensors;

  Tensors results() const { return Tensors(tensors).first(op->results()); }
  Tensors operands() const { return Tensors(tensors).subspan(op->results()); }
};

/// Runs on copies of the inputs, which the program may overwrite, for as long as `look` is true.
std::vector<Tensor> watch(const Program &program, Tensors inputs,
                          const std::function<bool(const Sight &)> &look = {}) {
  struct Enough {};
  std::vector<Tensor> copies;
  for (const Tensor &input : inputs)
    copies.push_back({input.type, Buffer::copyOf(input.buffer.span())});
  try {
    return program(copies, [&](const fb::Command &command, void *const *buffers) {
      Sight sight{command.op_as_ObserveOp(), {}};
      if (!sight.op)
        return;
      for (uint32_t number : *command.inputs()) {
        TensorType type = program.tensor(number).type;
        sight.tensors.push_back({type, Buffer::borrow(*buffers++, type.bytes())});
      }
      if (!look(sight))
        throw Enough();
    });
  } catch (const Enough &) {
    return {};
  }
}

Complex valueAt(const Tensor &tensor, int64_t index) {
  Complex value;
  cast(tensor.type.element, elementAt(tensor.data(), tensor.type.element, index), 1,
       ElementType::C128, &value);
  return value;
}

bool isNaN(Complex x) { return std::isnan(x.real()) || std::isnan(x.imag()); }
bool isInfinite(Complex x) { return std::isinf(x.real()) || std::isinf(x.imag()); }

std::string elementText(const Tensor &tensor, int64_t index) {
  return join("element ", formatIndex(tensor.type.shape, index), " of its ", tensor.type.str(),
              " is ", formatElement(tensor, index));
}

/// Passes over the positions where it holds for one of `excuses` too.
Finding firstWhere(Tensors tensors, bool (*holds)(Complex), Tensors excuses = {}) {
  for (const Tensor &tensor : tensors)
    for (int64_t i = 0, size = isIntegral(tensor.type.element) ? 0 : tensor.type.size(); i < size;
         ++i)
      if (holds(valueAt(tensor, i)) &&
          std::ranges::none_of(excuses, [&](const Tensor &x) { return holds(valueAt(x, i)); }))
        return elementText(tensor, i);
  return std::nullopt;
}

/// The first element of a result that `holds` is true of, and of no operand that it may come from.
Finding firstMade(const Sight &sight, bool (*holds)(Complex)) {
  llvm::StringRef name = sight.op->name()->string_view();
  bool isElementwise =
      name.consume_front("ttir.") &&
      std::ranges::count(eltwiseOps, std::string_view(name), &EltwiseInfo::ttirName);
  std::vector<Tensor> aligned, others;
  for (const Tensor &operand : sight.operands())
    (isElementwise && operand.type.shape == sight.tensors[0].type.shape ? aligned : others)
        .push_back(operand);
  if (firstWhere(others, holds))
    return std::nullopt;
  return firstWhere(sight.results(), holds, aligned);
}

/// Floats depart by more than `tolerance` of the largest value, or than two steps of their type.
Finding departure(const Tensor &first, const Tensor &second, double tolerance) {
  const ElementInfo &element = info(first.type.element);
  if (std::ranges::equal(first.buffer.span(), second.buffer.span()))
    return std::nullopt;
  auto both = [&](int64_t i) {
    return elementText(first, i) + ", against " + formatElement(second, i);
  };
  if (isIntegral(first.type.element))
    return both((std::ranges::mismatch(first.buffer.span(), second.buffer.span()).in1 -
                 first.buffer.span().begin()) /
                element.bytes());
  double largest = 0, error = 0;
  int64_t worst = 0;
  for (int64_t i = 0, size = first.type.size(); i < size; ++i) {
    Complex x = valueAt(first, i), y = valueAt(second, i);
    if (isNaN(x) || isNaN(y) || isInfinite(x) || isInfinite(y)) {
      if (x != y && !(isNaN(x) && isNaN(y)))
        return both(i);
      continue;
    }
    largest = std::max({largest, std::abs(x), std::abs(y)});
    if (std::abs(x - y) > error)
      std::tie(error, worst) = std::pair(std::abs(x - y), i);
  }
  if (tolerance > 0 && element.isFloat())
    tolerance = std::max(tolerance, std::ldexp(2, -element.mantissaBits));
  if (error <= tolerance * largest)
    return std::nullopt;
  return join(both(worst), ": an error of ", error, ", which is ", error / largest,
              " of the largest value");
}

Finding departure(Tensors first, Tensors second, double tolerance) {
  for (auto [x, y] : llvm::zip(first, second))
    if (Finding found = departure(x, y, tolerance))
      return found;
  return std::nullopt;
}

/// The op, its places, and its line if the model is text.
std::string describe(const fb::ObserveOp &op, const Options &options) {
  constexpr size_t longestLine = 200;
  std::string text = op.name()->str(), line;
  for (auto [index, name] : llvm::enumerate(*op.places())) {
    llvm::StringRef place = name->string_view();
    text += (index == 0 ? " at " : ", from ") + place.str();
    if (size_t number = 0;
        index == 0 && place.consume_front(options.file + ":") && !place.consumeInteger(10, number))
      for (llvm::StringRef each : llvm::split(options.contents.text(), '\n'))
        if (--number == 0)
          line = "\n  " + printable(each.trim().take_front(longestLine));
  }
  return printable(text) + line;
}

Finding firstNonFinite(const Options &options, const Program &plain, Tensors inputs) {
  for (auto [input, tensor] : llvm::zip(plain.inputs(), inputs))
    if (Finding found = firstWhere({&tensor, 1}, isNaN))
      return "the input " + input.label + " holds a NaN\n  " + *found;
  Finding finding;
  watch(recompile(options, plain, Observe::WithOperands), inputs, [&](const Sight &sight) {
    for (auto [what, holds] : {std::pair{"a NaN", &isNaN}, std::pair{"an infinity", &isInfinite}})
      if (Finding found = firstMade(sight, holds); found && !finding)
        finding = join("the first op to make ", what, " is ", describe(*sight.op, options), "\n  ",
                       *found);
    return !finding;
  });
  if (Finding found = finding ? std::nullopt : firstWhere(watch(plain, inputs), isNaN))
    return "a result holds a NaN that no single op makes, so it comes from a weight, or from a "
           "rewrite that --exact turns off\n  " +
           *found;
  return finding;
}

/// The two programs take turns, so neither's tensors need be kept.
Finding firstDeparture(const Options &options, const Program &first, const Program &second,
                       Tensors inputs) {
  std::binary_semaphore wanted(0), ready(0);
  const Sight *theirs = nullptr;
  bool isOver = false;
  std::future<void> other = std::async(std::launch::async, [&] {
    llvm::scope_exit end([&] {
      theirs = nullptr;
      ready.release();
    });
    wanted.acquire();
    watch(second, inputs, [&](const Sight &sight) {
      theirs = &sight;
      ready.release();
      wanted.acquire();
      return !isOver;
    });
  });
  Finding finding;
  {
    llvm::scope_exit end([&] {
      isOver = true;
      wanted.release();
    });
    watch(first, inputs, [&](const Sight &sight) {
      wanted.release();
      ready.acquire();
      finding = theirs && theirs->op->number() == sight.op->number()
                    ? departure(sight.results(), theirs->results(), options.tolerance)
                    : "the other configuration does not run this op here";
      if (finding)
        finding =
            join("the first op to depart is ", describe(*sight.op, options), "\n  ", *finding);
      return !finding;
    });
  }
  other.get();
  return finding;
}

Finding compare(const Options &options, const Program &plain, Tensors inputs) {
  Options against = options;
  against.compile = options.against;
  Finding inResults =
      departure(watch(plain, inputs), watch(recompile(against, plain, Observe::Nothing), inputs),
                options.tolerance);
  // Showing every result keeps ops apart, and so hides what a rewrite that joins them does.
  for (Observe which : {Observe::Results, Observe::Chains}) {
    if (Finding found = firstDeparture(options, recompile(options, plain, which),
                                       recompile(against, plain, which), inputs))
      return *found + (inResults ? "" : "\nthe model's results still agree");
    if (!inResults)
      return std::nullopt;
  }
  return "no op departs when it is watched, but a result of the model does\n  " + *inResults;
}

} // namespace

bool diffCommand(const Options &flags) {
  Options options = withWeights(flags);
  if (kindOf(options.contents.text()) == FileKind::Program)
    fail(options.file, " is already compiled, and its ops are fused; give its model");
  auto [program, inputs] = prepareRun(options);
  Finding finding =
      options.nan ? firstNonFinite(options, program, inputs) : compare(options, program, inputs);
  std::cout << finding.value_or(options.nan
                                    ? "no op makes a NaN or an infinity"
                                    : join("no op departs by more than ", options.tolerance))
            << '\n';
  return !finding;
}

} // namespace tenon::cli
