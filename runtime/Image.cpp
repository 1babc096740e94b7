#include "runtime/Image.h"

#include "base/FileKind.h"
#include "format/Checksum.h"

namespace tenon::runtime {
namespace {

/// Blocks nest as deep as a model's brackets may, and each level is three tables.
constexpr unsigned maxTableDepth = 1024;

template <class... Parts>
[[noreturn]] void damaged(const Parts &...parts) {
  fail("the file is truncated or damaged: ", parts...);
}

/// Reads only the root's own numbers: a later version may hold what this verifier does not know.
void verifyFrame(std::span<const std::byte> image, const uint8_t *bytes, size_t size) {
  flatbuffers::Verifier verifier(bytes, size);
  const auto *root = reinterpret_cast<const flatbuffers::Table *>(bytes + verifier.VerifyOffset(0));
  if (reinterpret_cast<const uint8_t *>(root) == bytes || !root->VerifyTableStart(verifier) ||
      !root->VerifyField<uint32_t>(verifier, fb::Program::VT_VERSION, 4) ||
      !root->VerifyField<uint64_t>(verifier, fb::Program::VT_WEIGHTS_OFFSET, 8) ||
      !root->VerifyField<uint64_t>(verifier, fb::Program::VT_WEIGHTS_BYTES, 8))
    damaged("it has no root table");
  const fb::Program &program = *fb::GetProgram(bytes);
  uint32_t version = program.version(), last = uint32_t(fb::Version::MAX);
  if (version == 0 || version > last)
    fail("the file has format version ", version, ", but this Tenon reads versions 1 to ", last);
  uint64_t offset = program.weights_offset(), length = program.weights_bytes();
  if (offset > image.size() || length != image.size() - offset)
    damaged("it has ", image.size(), " bytes, but should have ", offset + length);
  if (offset == 0 || offset % 64 != 0)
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
  verifyFrame(image, bytes, std::min(image.size(), largest));
  const fb::Program &program = *fb::GetProgram(bytes);

  // A table takes at least four bytes, unless it is shared to make the walk exponential.
  size_t size = std::min(program.weights_offset(), largest);
  flatbuffers::Verifier verifier(bytes, size, maxTableDepth, /*max_tables=*/size / 2);
  if (!fb::VerifyProgramBuffer(verifier))
    damaged("its FlatBuffer is malformed");
  require(options.native || !program.native(),
          "the file holds native code, which is not allowed here; only a program that is all "
          "library ops, from --target ttnn, has none");
  if (options.verifyWeights.value_or(!options.mmap) &&
      checksumOf(image.subspan(program.weights_offset())) != program.weights_checksum())
    damaged("the checksum of its weights is wrong");
  return program;
}

} // namespace tenon::runtime
