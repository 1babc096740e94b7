// A compiled program, with all that JAX may ask about it.
#pragma once

#include "bindings/pjrt/Buffers.h"
#include "bindings/pjrt/Extensions.h"
#include "bindings/pjrt/Options.h"
#include "compiler/frontends/Boundary.h"
#include "runtime/Program.h"

#include <deque>

struct PJRT_Layouts_MemoryLayout {
  PJRT_Layouts_MemoryLayout(const tenon::base::Dims &minorToMajor, size_t rank);

  /// As XLA writes it, such as `{1,0}`.
  std::string text;
};

namespace tenon::pjrt {

/// One of JAX's parameters or results.
struct Slot : Placement {
  /// Which input or result of the program it is, unless it is a token.
  size_t number = 0;
  /// What the program sees, and what one device holds.
  base::TensorType whole, shard;
  int memory = 0;
};

/// Texts, as the two lists that PJRT asks for.
class TextList {
public:
  void add(const std::string &text) {
    starts.push_back(texts.emplace_back(text).data());
    sizes.push_back(text.size());
  }

  void give(const char *const *&data, const size_t *&lengths, size_t &count) const {
    pjrt::give(starts, data, count);
    lengths = sizes.data();
  }

private:
  std::deque<std::string> texts;
  std::vector<const char *> starts;
  std::vector<size_t> sizes;
};

/// The parameters or the results, and the lists that describe them.
struct Slots {
  /// `types` are those of the program, which has no tokens.
  Slots(const std::vector<Placement> &placements, const std::vector<base::TensorType> &types);
  Slots(const Slots &) = delete;

  std::vector<Slot> all;
  std::vector<PJRT_Buffer_Type> elementTypes;
  /// Of all the shards, end to end.
  base::Dims dims;
  std::vector<size_t> ranks;
  TextList memoryKinds, shardings;
  std::deque<PJRT_Layouts_MemoryLayout> ownedLayouts;
  std::vector<PJRT_Layouts_MemoryLayout *> layouts;
};

struct Compiled {
  Compiled(const runtime::Program &program, const Boundary &boundary, std::string_view source,
           std::string_view options, const PJRT_Client &client);

  runtime::Program program;
  Slots parameters, results;
  /// What JAX gave: the bytecode, and a CompileOptionsProto.
  std::string source, options;
  DeviceAssignment assignment;
  /// By rank.
  std::vector<PJRT_Device *> devices;
  std::vector<PJRT_LogicalDeviceIds> logicalIds;
};

} // namespace tenon::pjrt

struct PJRT_Executable {
  std::shared_ptr<const tenon::pjrt::Compiled> compiled;
  /// Filled when JAX first asks.
  std::vector<PJRT_NamedValue> costs = {};
};

struct PJRT_LoadedExecutable {
  std::shared_ptr<const tenon::pjrt::Compiled> compiled;
  bool isDeleted = false;
};
