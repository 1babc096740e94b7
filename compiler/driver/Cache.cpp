#include "compiler/driver/Cache.h"

#include "base/CompileCount.h"
#include "base/FloatMode.h"
#include "base/Fork.h"
#include "compiler/driver/CacheEntry.h"
#include "runtime/Program.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/TargetParser/Host.h"

#include <dlfcn.h>
#include <mutex>
#include <sys/stat.h>
#include <unistd.h>

namespace tenon {
namespace {

using namespace base;
namespace fs = std::filesystem;

class Key {
public:
  /// With its length, so that no two lists of parts give the same bytes.
  void add(llvm::StringRef part) {
    hasher.update(std::to_string(part.size()) + ':');
    hasher.update(part);
  }

  /// A build of Tenon or LLVM is known by its file, as a version does not change with each.
  template <class Function>
  void addLibraryOf(Function *function) {
    Dl_info library{};
    struct stat file{};
    dladdr(reinterpret_cast<void *>(function), &library);
    stat(library.dli_fname, &file);
    add(join(file.st_size, ' ', file.st_mtim.tv_sec, ' ', file.st_mtim.tv_nsec));
  }

  std::string text() { return llvm::toHex(hasher.final(), /*LowerCase=*/true); }

private:
  llvm::BLAKE3 hasher;
};

/// Taken once: a library may be replaced on disk while the process runs the old one.
const std::string machineAndBuild = [] {
  Key key;
  key.add(TENON_VERSION);
  key.addLibraryOf(compile);
  key.addLibraryOf(runtime::threadCount);
  key.addLibraryOf(llvm::sys::getHostCPUName);
  key.add(llvm::sys::getHostCPUName());
  key.add(std::to_string(sysconf(_SC_LEVEL2_CACHE_SIZE)));
  for (const auto &[feature, present] : llvm::sys::getHostCPUFeatures())
    key.add(present ? feature : "");
  return key.text();
}();

std::string digestOf(const std::vector<fs::path> &files) {
  Key key;
  for (const fs::path &path : files)
    key.add(Buffer::map(path).text());
  return key.text();
}

std::string keyOf(std::string_view model, const std::string &otherFilesDigest,
                  const std::string &fileName, const CompileOptions &options) {
  Key key;
  key.add(model);
  key.add(otherFilesDigest);
  key.add(machineAndBuild);
  key.add(fileName);
  for (const Option &option : optionTable)
    key.add(std::visit([](const auto &value) { return join(value); }, option.in(options)));
  // Naming every member makes a new one an error here until it has a place in the key.
  const auto &[entry, weights, donate, shapes, values, localShards, keepsShapesOpen,
               isForJaxDevice] = static_cast<const EntryOptions &>(options);
  key.add(entry);
  key.add(join(localShards, keepsShapesOpen, isForJaxDevice, options.hideConstants,
               int(options.observe), ' ', donate.size(), ' ', shapes.size(), ' ', values.size()));
  for (const std::string &name : donate)
    key.add(name);
  for (const auto &[name, shape] : shapes)
    key.add(name + TensorType{.shape = shape}.str());
  for (const auto &[name, tensor, tiedTo] : llvm::concat<const NamedTensor>(values, weights)) {
    key.add(tiedTo);
    key.add(name + tensor.type.str());
    key.add(tensor.buffer.text());
  }
  return key.text();
}

/// Whoever watches a compile needs it to happen.
bool isWatched(const Options &options) {
  return llvm::any_of(optionTable, [&](const Option &option) {
    OptionValue off = option.isFlag() ? OptionValue(false) : OptionValue("");
    return option.onlyWatches && option.in(options) != off;
  });
}

uint64_t cacheBytes() {
  uint64_t megabytes = 0;
  std::string setting = llvm::sys::Process::GetEnv("TENON_CACHE_MB").value_or("4096");
  if (!llvm::to_integer(setting, megabytes, 10))
    fail("TENON_CACHE_MB must be a whole number, but is `", setting, "`");
  return llvm::SaturatingMultiply(megabytes, uint64_t{1} << 20);
}

/// Its files are code that this process will run, so nobody else may have a hand in it.
fs::path privateFolder() {
  fs::path folder = llvm::sys::Process::GetEnv("TENON_CACHE_DIR").value_or("");
  if (llvm::SmallString<128> base; folder.empty()) {
    require(llvm::sys::path::cache_directory(base), "the user has no home folder");
    folder = fs::path(base.c_str()) / "tenon";
  }
  if (std::error_code error =
          llvm::sys::fs::create_directories(folder.string(), true, llvm::sys::fs::perms::owner_all))
    fail("cannot make ", folder.string(), ": ", error.message());
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0 || status.st_uid != geteuid() || status.st_mode & 077)
    fail(folder.string(), " must belong to this user and be closed to others (chmod 700)");
  return folder;
}

/// A cache that cannot be used costs only time, so it is reported once and the compile goes on.
void warnOnFailure(llvm::function_ref<void()> body) {
  try {
    body();
  } catch (const Error &error) {
    static std::once_flag once;
    std::call_once(once,
                   [&] { printWarning(join("the compile cache is not used: ", error.what())); });
  }
}

} // namespace

Buffer compileCached(std::string_view model, const std::string &fileName,
                     const CompileOptions &options) {
  DelayFork delay; // LLVM and its linker have locks and state for the whole process.
  DefaultFloatMode mode;
  uint64_t limit = cacheBytes();
  fs::path folder;
  if (limit > 0 && !options.prepare && !isWatched(options))
    warnOnFailure([&] { folder = privateFolder(); });
  bool isUsed = !folder.empty();
  std::vector<fs::path> otherFiles =
      isUsed ? otherFilesOf(model, fileName) : std::vector<fs::path>();
  std::string otherFilesDigest = digestOf(otherFiles);
  std::string key = isUsed ? keyOf(model, otherFilesDigest, fileName, options) : "";
  if (std::optional<Buffer> known = isUsed ? readCacheEntry(folder, key) : std::nullopt) {
    countCompile();
    return *known;
  }

  // A compile that warns is not kept, so that it warns each time.
  bool hasWarned = false;
  CompileOptions watched = options;
  watched.warn = [&](const std::string &message) {
    hasWarned = true;
    options.warn(message);
  };
  Buffer image = compile(model, fileName, watched);
  countCompile();
  // The model's other files were read twice, and may have changed in between.
  if (isUsed && !hasWarned && image.size() <= limit && digestOf(otherFiles) == otherFilesDigest)
    warnOnFailure([&] {
      using namespace std::chrono_literals;
      writeCacheEntry(folder, key, image);
      llvm::pruneCache(
          folder.string(),
          {.Interval = 0s, .Expiration = 30 * 24h, .MaxSizeBytes = limit, .MaxSizeFiles = 10'000});
    });
  return image;
}

} // namespace tenon
