#include "runtime/Image.h"

#include "base/FileKind.h"
#include "format/Checksum.h"
#include "format/Weights.h"

namespace tenon::runtime {
namespace {

/// Blocks nest as deep as a model's brackets may, and each level is three tables.
constexpr unsigned maxTableDepth = 1024;

template <class... Parts>
[[noreturn]] void damaged(const Parts &...parts) {
  fail("the file is truncated or damaged: ", parts...);
}

/// Whether the fields that `verifyHeader` reads lie inside the file.
bool hasRootTable(const uint8_t *bytes, size_t size) {
  flatbuffers::Verifier verifier(bytes, size);
  size_t rootOffset = verifier.VerifyOffset(0);
  if (rootOffset == 0)
    return false;
  const auto *root = reinterpret_cast<const flatbuffers::Table *>(bytes + rootOffset);
  return root->VerifyTableStart(verifier) &&
         root->VerifyField<uint32_t>(verifier, fb::Program::VT_VERSION, sizeof(uint32_t)) &&
         root->VerifyField<uint64_t>(verifier, fb::Program::VT_WEIGHTS_OFFSET, sizeof(uint64_t)) &&
         root->VerifyField<uint64_t>(verifier, fb::Program::VT_WEIGHTS_BYTES, sizeof(uint64_t));
}

/// Reads only the root's own numbers: a later version may hold what this verifier does not know.
void verifyHeader(std::span<const std::byte> image, const uint8_t *bytes, size_t size) {
  if (!hasRootTable(bytes, size))
    damaged("it has no root table");
  const fb::Program &program = *fb::GetProgram(bytes);
  uint32_t version = program.version();
  auto last = uint32_t(fb::Version::MAX);
  if (version == 0 || version > last)
    fail("the file has format version ", version, ", but this Tenon reads versions 1 to ", last);
  uint64_t offset = program.weights_offset();
  uint64_t length = program.weights_bytes();
  if (offset > image.size() || length != image.size() - offset)
    damaged("it has ", image.size(), " bytes, but should have ", offset + length);
  if (offset == 0 || offset % tensorAlignment != 0)
    damaged("its weights are misaligned");
  if (!isSealed(image.first(offset)))
    damaged("the checksum of its program and kernels is wrong");
}

} // namespace

const fb::Program &verifyImage(const Buffer &file, const LoadOptions &options) {
  if (kindOf(file.text()) != FileKind::Program) {
    refuseKnownKind(file.text(), "a .tenon file");
    fail("not a .tenon file: it lacks the identifier TNON");
  }
  std::span image = file.span();
  const auto *bytes = reinterpret_cast<const uint8_t *>(image.data());
  constexpr size_t largest = FLATBUFFERS_MAX_BUFFER_SIZE - 1;
  verifyHeader(image, bytes, std::min(image.size(), largest));
  const fb::Program &program = *fb::GetProgram(bytes);

  // A table takes at least four bytes, unless it is shared to make the walk exponential.
  size_t size = std::min(program.weights_offset(), largest);
  flatbuffers::Verifier verifier(bytes, size, maxTableDepth, /*max_tables=*/size / 2);
  if (!fb::VerifyProgramBuffer(verifier))
    damaged("its FlatBuffer is malformed");
  require(options.native || !program.native(),
          "the file holds native code, which is not allowed here; only a program that is all "
          "library ops, from --target ttnn, has none");
  bool verifiesWeights = options.verifyWeights.value_or(!options.mmap);
  std::span weights = image.subspan(program.weights_offset());
  if (verifiesWeights && checksumOf(weights) != program.weights_checksum())
    damaged("the checksum of its weights is wrong");
  return program;
}

} // namespace tenon::runtime
