// What a command becomes in TT-NN's Python API. The worker and the generated script share this.
#pragma once

#include "base/Tensor.h"
#include "devices/tenstorrent/Workarounds.h"
#include "format/program_generated.h"

namespace tenon::device {

inline constexpr int64_t tileWidth = 32;

struct Call {
  /// `operands` are Python's names for the command's inputs; by default `x0`, `x1` and so on.
  Call(const fb::Command &command, const fb::Program &program, const Setup &setup,
       std::vector<std::string> operands = {});

  std::string expression() const;
  /// Says so if the device keeps fewer bits than the type has; otherwise empty.
  std::string precision() const;
  /// Of the function, without its package.
  std::string_view name() const;
  /// Calls a helper instead, which takes care of all further workarounds itself.
  void replaceBy(std::string helper);
  /// Whether the function is one of `names`, which spaces separate.
  bool is(std::string_view names) const;

  const fb::Command &command;
  /// As the call takes them, which may be in another shape than the command's.
  std::vector<base::TensorType> inputs;
  base::TensorType output;

  /// The call is `function(operands..., parameters...)`, between `before` and `after`.
  std::string function, before, after;
  std::vector<std::string> operands, parameters;
  /// The element type that the call gives, which is then cast to the output's.
  ElementType gives = ElementType::F32;

  bool isReplaced = false;

  /// Empty if the device runs the command. Otherwise the host does, or a composite's body runs.
  std::string declinedBecause;
  /// The workarounds that format/elementwise.toml lists for the function.
  std::string_view listedWorkarounds;
  /// The workarounds that have changed it.
  std::vector<std::string> workarounds;
};

/// Python for the ttnn.DataType that holds `type`; empty if there is none. A bool is 0 or 1 in
/// bf16.
std::string deviceType(ElementType type);
std::string pythonList(const base::Dims &values);
/// A string literal, whatever the text holds.
std::string pythonString(std::string_view text);

} // namespace tenon::device
