#include "runtime/ops/Check.h"

#include "base/Elements.h"
#include "runtime/ops/Ops.h"

#include <cstring>
#include <iomanip>

namespace tenon::runtime {
namespace {

std::string formatElement(ElementType type, const void *tensor, int64_t position) {
  const std::byte *element = static_cast<const std::byte *>(tensor) + position * info(type).bytes();
  // Enough to tell any two values of the type apart.
  int digits = alignmentOf(type) == sizeof(double) ? 17 : 9;
  return withWideType(type, [&]<class Wide>(Wide) {
    return join(std::setprecision(digits), load<Wide>(type, element));
  });
}

void replaceAll(std::string &text, const std::string &placeholder, const std::string &value) {
  size_t at = text.find(placeholder);
  while (at != std::string::npos) {
    text.replace(at, placeholder.size(), value);
    at = text.find(placeholder, at + value.size());
  }
}

} // namespace

std::string fillIn(std::string message, std::span<const std::string> values) {
  for (size_t i = 0; i < values.size(); ++i)
    replaceAll(message, join('{', i, '}'), values[i]);
  return message;
}

Routine prepareCheck(const fb::Command &command, const Signature &signature) {
  const std::vector<TensorType> &inputs = signature.inputs;
  signature.expect(inputs.size(), /*outputCount=*/0);
  require(!inputs.empty() && inputs[0].element == ElementType::Bool,
          "the first input must be of bools");
  for (const TensorType &input : inputs)
    require(input.shape == inputs[0].shape, "the inputs differ in shape");
  if (inputs[0].size() == 0)
    return [](void *const *) {};

  return [&command, inputs, size = inputs[0].size()](void *const *buffers) {
    const auto *holds = static_cast<const char *>(buffers[0]);
    const auto *firstFalse = static_cast<const char *>(std::memchr(holds, 0, size));
    if (!firstFalse)
      return;
    const fb::CheckOp &op = *command.op_as_CheckOp();
    std::vector<std::string> shown;
    for (size_t i = 1; i < inputs.size(); ++i)
      shown.push_back(formatElement(inputs[i].element, buffers[i], firstFalse - holds));
    std::string message = fillIn(op.message()->str(), shown);
    std::string location = flatbuffers::GetString(command.location());
    throw CheckError(location.empty() ? message : join(location, ": ", message),
                     flatbuffers::GetString(op.kind()));
  };
}

} // namespace tenon::runtime
