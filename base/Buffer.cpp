#include "base/Buffer.h"

#include "base/Descriptor.h"
#include "base/Fork.h"
#include "base/Machine.h"

#include <algorithm>
#include <fcntl.h>
#include <list>
#include <mutex>
#include <sys/mman.h>
#include <sys/stat.h>
#include <utility>

namespace tenon::base {
namespace {

constexpr size_t page = 4096, hugePage = 2 << 20;
// Below this, malloc reuses memory by itself.
constexpr size_t smallestMapping = 64 << 10;
constexpr size_t mostKeptBytes = size_t{1} << 30;

using Pages = std::span<std::byte>;

size_t mappedSize(size_t size) { return alignUp(size, size >= hugePage / 2 ? hugePage : page); }

void unmap(Pages pages) { munmap(pages.data(), pages.size()); }

Pages mapPages(size_t size) {
  size_t length = mappedSize(size), slack = length >= hugePage ? hugePage : 0;
  void *start = length < size ? MAP_FAILED
                              : mmap(nullptr, length + slack, PROT_READ | PROT_WRITE,
                                     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED)
    fail("out of memory: cannot allocate ", size, " bytes");
  Pages all(static_cast<std::byte *>(start), length + slack);
  if (!slack)
    return all;
  size_t head = -reinterpret_cast<uintptr_t>(start) % hugePage;
  unmap(all.first(head));
  unmap(all.subspan(head + length));
  madvise(all.data() + head, length, MADV_HUGEPAGE);
  return all.subspan(head, length);
}

using Owner = std::shared_ptr<std::byte>;

/// The deleter of anonymous pages. It can hand its first pages to other owners.
struct Mapping {
  void operator()(std::byte *) const { unmap(pages); }

  /// The pages that lie wholly before `end`.
  Owner detachBefore(const std::byte *end) {
    size_t pageCount = (end - pages.data()) / getpagesize();
    return detachPages(pageCount);
  }

  /// After that, the page that `end` cuts in two, if it cuts one.
  Owner detachPageAround(const std::byte *end) {
    return end > pages.data() ? detachPages(1) : nullptr;
  }

  Owner detachPages(size_t count) {
    Pages front = pages.first(std::min(count * getpagesize(), pages.size()));
    pages = pages.subspan(front.size());
    return {front.data(), Mapping{front}};
  }

  Pages pages;
};

/// Released mappings, the latest first.
class Recycler {
public:
  // Never destroyed: results may outlive the statics.
  static Recycler &get() {
    static Recycler &instance = *new Recycler;
    return instance;
  }

  Pages take(size_t size) {
    std::lock_guard lock(mutex);
    auto fit = std::ranges::find(kept, mappedSize(size), &Pages::size);
    Pages pages;
    if (fit != kept.end()) {
      pages = *fit;
      kept.erase(fit);
      keptBytes -= pages.size();
    } else {
      // What is kept never takes the total past twice the most that was in use at once.
      size_t peak = std::max(peakBytes, usedBytes + size);
      trim(2 * peak - usedBytes - size);
      pages = mapPages(size);
    }
    usedBytes += pages.size();
    peakBytes = std::max(peakBytes, usedBytes);
    return pages;
  }

  void give(Pages pages) {
    std::lock_guard lock(mutex);
    kept.push_front(pages);
    keptBytes += pages.size();
    usedBytes -= pages.size();
    trim(mostKeptBytes);
  }

private:
  void trim(size_t limit) {
    for (; keptBytes > limit; kept.pop_back()) {
      keptBytes -= kept.back().size();
      unmap(kept.back());
    }
  }

  std::mutex mutex;
  std::list<Pages> kept;
  size_t keptBytes = 0, usedBytes = 0, peakBytes = 0;
};

struct InputFile {
  explicit InputFile(const std::filesystem::path &path)
      : descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC), "read " + path.string()) {
    descriptor.check(fstat(descriptor, &status) == 0);
  }

  /// A pipe has none, and the files of /proc claim to be empty.
  bool hasSize() const { return S_ISREG(status.st_mode) && status.st_size > 0; }

  Buffer readStream() const {
    std::string text = descriptor.readToEnd();
    return Buffer::copyOf(std::as_bytes(std::span(text)));
  }

  bool hasChanged() const {
    struct stat now{};
    descriptor.check(fstat(descriptor, &now) == 0);
    return now.st_size != status.st_size || now.st_mtim.tv_sec != status.st_mtim.tv_sec ||
           now.st_mtim.tv_nsec != status.st_mtim.tv_nsec;
  }

  Descriptor descriptor;
  struct stat status{};
};

} // namespace

Buffer Buffer::allocate(size_t size) {
#if __has_feature(address_sanitizer)
  // Without slack, so that every byte beyond it is watched.
  constexpr std::align_val_t line{64};
  return {{new (line) std::byte[size], [](std::byte *data) { operator delete[](data, line); }},
          size};
#endif
  if (size >= smallestMapping) {
    Pages pages = mapPages(size);
    return {{pages.data(), Mapping{pages}}, size};
  }
  // One plain allocation, aligned by hand: aligned_alloc has no fast path.
  std::shared_ptr<std::byte[]> block = std::make_shared_for_overwrite<std::byte[]>(size + 64);
  std::byte *aligned = block.get() + -reinterpret_cast<uintptr_t>(block.get()) % 64;
  return {{std::move(block), aligned}, size};
}

Buffer Buffer::zeros(size_t size) {
  Pages pages = mapPages(std::max(size, page));
  madvise(pages.data(), pages.size(), MADV_NOHUGEPAGE);
  return {{pages.data(), Mapping{pages}}, size};
}

Buffer Buffer::recycle(size_t size) {
  if (size < smallestMapping)
    return allocate(size);
  DelayFork delay;
  Pages pages = Recycler::get().take(size);
  auto release = [pages](std::byte *) {
    DelayFork delay;
    Recycler::get().give(pages);
  };
  return {{pages.data(), release}, size};
}

Buffer Buffer::replace(Buffer old, size_t size) {
  Mapping *mapping = old.isUnique() ? std::get_deleter<Mapping>(old.bytes) : nullptr;
  // A smaller mapping would pass on its lack of huge pages.
  if (!mapping || mapping->pages.size() < hugePage) {
    old = {};
    return allocate(size);
  }
  Pages from = mapping->pages, to = mapPages(size);
  int flags = MREMAP_MAYMOVE | MREMAP_FIXED;
  // A failure may have unmapped `to` already, so it is left alone.
  if (mremap(from.data(), from.size(), to.size(), flags, to.data()) == MAP_FAILED)
    fail("out of memory: cannot allocate ", size, " bytes");
  mapping->pages = {};
  return {{to.data(), Mapping{to}}, size};
}

Buffer Buffer::copyOf(std::span<const std::byte> bytes) {
  Buffer copy = allocate(bytes.size());
  std::ranges::copy(bytes, copy.data());
  return copy;
}

std::vector<Buffer> Buffer::split(std::span<const size_t> starts) && {
  Mapping *mapping = isUnique() ? std::get_deleter<Mapping>(bytes) : nullptr;
  Buffer whole = std::exchange(*this, {});
  std::vector<Buffer> slices;
  for (size_t i = 0; i < starts.size(); ++i) {
    size_t end = i + 1 < starts.size() ? starts[i + 1] : whole.size();
    slices.push_back(whole.slice(starts[i], end - starts[i]));
  }
  if (!mapping)
    return slices;

  // The page in which the previous slice ended.
  Owner edge;
  for (Buffer &part : slices) {
    auto owners = std::make_shared<std::vector<Owner>>(1, edge);
    std::byte *end = part.data() + part.size();
    if (&part == &slices.back()) {
      owners->push_back(whole.bytes);
    } else if (end > mapping->pages.data()) {
      owners->push_back(mapping->detachBefore(end));
      edge = mapping->detachPageAround(end);
      owners->push_back(edge);
    }
    part.bytes = {owners, part.data()};
  }
  return slices;
}

Buffer Buffer::read(const std::filesystem::path &path) {
  InputFile file(path);
  if (!file.hasSize())
    return file.readStream();
  size_t size = file.status.st_size;
  if (size > usableMemory())
    fail("cannot read ", path.string(), ": it has ", size, " bytes, but the memory holds ",
         usableMemory(), "; map it instead (--mmap)");
  Buffer contents = allocate(size);
  if (file.descriptor.read({contents.data(), size}) != size || file.hasChanged())
    fail("cannot read ", path.string(), ": it changed while it was being read");
  return contents;
}

Buffer Buffer::map(const std::filesystem::path &path) {
  InputFile file(path);
  if (!file.hasSize())
    return file.readStream();
  size_t size = file.status.st_size;
  void *start =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_NORESERVE, file.descriptor, 0);
  file.descriptor.check(start != MAP_FAILED);
  madvise(start, size, MADV_HUGEPAGE);
  return {{static_cast<std::byte *>(start), [size](std::byte *data) { munmap(data, size); }}, size};
}

} // namespace tenon::base
