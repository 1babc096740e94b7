// A .npz file is a zip archive with a member NAME.npy for each array.

#include "base/Error.h"
#include "base/Files.h"
#include "base/Machine.h"
#include "io/Formats.h"

#include <deque>
#include <set>
#include <zip.h>

namespace tenon::io {
namespace {

using namespace base;

constexpr std::string_view memberSuffix = ".npy";

template <class Object, auto release>
using Owned = std::unique_ptr<Object, decltype([](Object *object) { release(object); })>;
using Source = Owned<zip_source_t, zip_source_free>;
using Archive = Owned<zip_t, zip_discard>;
using Member = Owned<zip_file_t, zip_fclose>;

Source sourceOver(std::span<const std::byte> bytes) {
  Source source(zip_source_buffer_create(bytes.data(), bytes.size(), /*freep=*/0, nullptr));
  if (!source)
    throw std::bad_alloc();
  return source;
}

Archive openArchive(const Source &source, int flags) {
  zip_error_t error;
  zip_error_init(&error);
  Owned<zip_error_t, zip_error_fini> finisher(&error);
  Archive archive(zip_open_from_source(source.get(), flags, &error));
  if (!archive)
    fail("the archive is truncated or damaged: ", zip_error_strerror(&error));
  zip_source_keep(source.get()); // The archive has taken over the caller's reference.
  return archive;
}

void check(bool succeeded, const Archive &archive) {
  if (!succeeded)
    fail(zip_strerror(archive.get()));
}

/// Fills `room` unless the member ends first, and gives the number of bytes.
size_t readFrom(const Member &member, std::span<std::byte> room) {
  constexpr size_t mostAtOnce = 1 << 30; // libzip 1.7 miscounts when it inflates 4 GB in one call.
  size_t filled = 0;
  while (filled < room.size()) {
    size_t wanted = std::min(room.size() - filled, mostAtOnce);
    zip_int64_t count = zip_fread(member.get(), room.data() + filled, wanted);
    if (count < 0)
      fail("it is damaged: ", zip_file_strerror(member.get()));
    if (count == 0)
      break;
    filled += count;
  }
  return filled;
}

Buffer extract(const Archive &archive, const zip_stat_t &entry) {
  Member member(zip_fopen_index(archive.get(), entry.index, 0));
  check(member != nullptr, archive);
  // libzip compares the CRC only once a read finds the end, so ask for one byte more.
  Buffer room = Buffer::allocate(entry.size + 1);
  require(readFrom(member, {room.data(), room.size()}) == entry.size,
          "it has another size than the archive lists");
  return room.slice(0, entry.size);
}

Buffer contentsOf(const Source &source) {
  zip_stat_t status;
  require(zip_source_stat(source.get(), &status) == 0 && zip_source_open(source.get()) == 0,
          "cannot open the finished archive");
  Buffer contents = Buffer::allocate(status.size);
  zip_int64_t count = zip_source_read(source.get(), contents.data(), contents.size());
  require(size_t(count) == contents.size(), "cannot read the finished archive");
  return contents;
}

Buffer archiveOf(std::span<const NamedTensor> tensors) {
  Source memory = sourceOver({});
  Archive archive = openArchive(memory, ZIP_TRUNCATE);
  std::deque<std::string> headers; // They are read as the archive closes.
  for (const NamedTensor &named : tensors) {
    std::string &header = headers.emplace_back(npyHeader(named.tensor.type));
    zip_buffer_fragment_t parts[] = {
        {reinterpret_cast<zip_uint8_t *>(header.data()), header.size()},
        {reinterpret_cast<zip_uint8_t *>(named.tensor.data()), named.tensor.type.bytes()}};
    Source member(zip_source_buffer_fragment(archive.get(), parts, std::size(parts), /*freep=*/0));
    check(member != nullptr, archive);
    std::string name = join(named.name, memberSuffix);
    zip_int64_t index = zip_file_add(archive.get(), name.c_str(), member.get(), ZIP_FL_ENC_UTF_8);
    check(index >= 0, archive);
    std::ignore = member.release(); // It is the archive's now.
    check(zip_set_file_compression(archive.get(), index, ZIP_CM_STORE, 0) == 0, archive);
    // The first of January 1980, as NumPy writes, so that equal results give equal files.
    constexpr zip_uint16_t firstDate = 1 << 5 | 1;
    check(zip_file_set_dostime(archive.get(), index, 0, firstDate, 0) == 0, archive);
  }
  check(zip_close(archive.get()) == 0, archive);
  std::ignore = archive.release(); // Closing has freed it.
  return contentsOf(memory);
}

} // namespace

std::vector<NamedTensor> parseNpz(const Buffer &file) {
  Archive archive = openArchive(sourceOver(file.span()), ZIP_RDONLY);
  // A small archive can list any size, but deflate shrinks nothing by more than this.
  constexpr uint64_t bestCompression = 1032;
  uint64_t room = std::min(usableMemory(), bestCompression * file.size());

  std::vector<NamedTensor> tensors;
  std::set<std::string> names;
  for (zip_int64_t index = 0; index < zip_get_num_entries(archive.get(), 0); ++index) {
    zip_stat_t entry;
    check(zip_stat_index(archive.get(), index, 0, &entry) == 0, archive);
    std::string name = entry.name;
    naming("member " + name, [&] {
      require(name.ends_with(memberSuffix), "it is not a .npy file");
      require(names.insert(name).second, "the archive has two of this name");
      if (entry.size > room)
        fail("it claims ", entry.size, " bytes, which the archive or the memory cannot hold");
      room -= entry.size;
      tensors.push_back(
          {name.substr(0, name.size() - memberSuffix.size()), parseNpy(extract(archive, entry))});
    });
  }
  return tensors;
}

void writeNpz(const std::filesystem::path &path, std::span<const NamedTensor> tensors) {
  // libzip writes nothing for no members, where a reader needs the record that ends an archive.
  constexpr char endRecord[22] = "PK\5\6";
  Buffer archive =
      tensors.empty() ? Buffer::borrow(endRecord, sizeof endRecord)
                      : naming("cannot write " + path.string(), [&] { return archiveOf(tensors); });
  writeFile(path, std::array{archive.span()});
}

} // namespace tenon::io
