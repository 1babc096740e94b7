// Links the kernels' object files into one shared object, with LLD.
#include "base/Machine.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/targets/cpu/Attributes.h"
#include "compiler/targets/cpu/Transforms.h"
#include "compiler/targets/cpu/link/Object.h"

#include "lld/Common/Driver.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Signals.h"
#include "llvm/TargetParser/Host.h"

#include <csignal>
#include <deque>
#include <dlfcn.h>
#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace mlir;

namespace tenon::cpu {
namespace {

/// The system library that this process has `function` from.
const char *libraryOf(const char *function) {
  Dl_info found{};
  dladdr(dlsym(RTLD_DEFAULT, function), &found);
  return found.dli_fname;
}

/// Moves a few kernels to a module of their own. LLVM cannot be interrupted within one.
OwningOpRef<ModuleOp> takeBatch(ModuleOp kernels) {
  constexpr int batchSize = 8;
  OwningOpRef<ModuleOp> batch = ModuleOp::create(kernels.getLoc());
  int count = 0;
  for (auto function : llvm::make_early_inc_range(kernels.getOps<LLVM::LLVMFuncOp>())) {
    if (function.isExternal())
      batch->push_back(function.clone());
    else if (count++ < batchSize)
      function->moveBefore(batch->getBody(), batch->getBody()->end());
  }
  return count ? std::move(batch) : nullptr;
}

/// When the linker first makes a file, LLVM takes over the process's signals, and from then on
/// swallows SIGUSR1. It does so only once, so this has it happen now and undoes it.
void keepSignalHandlers() {
  constexpr int lastSignal = SIGSYS;
  std::array<struct sigaction, lastSignal + 1> actions{};
  for (int number = 1; number <= lastSignal; ++number)
    sigaction(number, nullptr, &actions[number]);
  llvm::sys::SetInterruptFunction(nullptr);
  for (int number = 1; number <= lastSignal; ++number)
    sigaction(number, &actions[number], nullptr);
}

/// One for each batch of kernels. The batches are the same for any number of threads.
FailureOr<std::vector<Object>> compileBatches(ModuleOp kernels, const Target &target,
                                              const DumpFile &dump) {
  size_t threads = base::usableCpus(/*ranksOnHost=*/1);
  std::deque<std::future<Object>> pending;
  std::vector<Object> objects;
  auto finishOne = [&] {
    objects.push_back(pending.front().get());
    pending.pop_front();
  };
  int number = 0;
  while (OwningOpRef<ModuleOp> batch = takeBatch(kernels)) {
    ++number;
    DumpFile dumpBatch = [&](const Twine &suffix, StringRef text) {
      return dump("." + Twine(number) + suffix, text);
    };
    FailureOr<std::future<Object>> object = startObject(*batch, target, dump ? dumpBatch : nullptr);
    if (failed(object))
      return failure();
    pending.push_back(std::move(*object));
    if (pending.size() > threads)
      finishOne();
  }
  while (!pending.empty())
    finishOne();
  if (llvm::any_of(objects, std::mem_fn(&Object::empty)))
    return kernels.emitError("LLVM cannot write object files for this machine");
  return objects;
}

FailureOr<DenseElementsAttr> buildLibrary(ModuleOp kernels, const Target &target,
                                          const DumpFile &dump) {
  auto fail = [&](const Twine &cause) {
    return emitError(kernels.getLoc(), "cannot link the kernels: " + cause);
  };
  std::deque<SmallString<128>> objectPaths;
  std::deque<llvm::FileRemover> removers;
  FailureOr<std::vector<Object>> objects = compileBatches(kernels, target, dump);
  if (failed(objects))
    return failure();
  for (const Object &bytes : *objects) {
    SmallString<128> &path = objectPaths.emplace_back();
    int descriptor = 0;
    if (std::error_code error = llvm::sys::fs::createTemporaryFile("tenon", "o", descriptor, path))
      return fail("no temporary file: " + error.message());
    removers.emplace_back(path);
    llvm::raw_fd_ostream object(descriptor, /*shouldClose=*/true);
    object << bytes;
    object.close();
    if (std::error_code error = object.error()) {
      object.clear_error();
      return fail(path + ": " + error.message());
    }
  }
  SmallString<128> libraryPath{objectPaths.front(), ".so"};
  removers.emplace_back(libraryPath);

  static std::once_flag once;
  std::call_once(once, keepSignalHandlers);
  static std::mutex notReentrant;
  std::lock_guard lock(notReentrant);
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  SmallVector<const char *> command = {"ld.lld", "-shared", "--threads=1", "-o",
                                       libraryPath.c_str()};
  for (SmallString<128> &path : objectPaths)
    command.push_back(path.c_str());
  // Naming the libraries binds each function to its current version. Those of another architecture
  // are not here, so its kernels take the functions from the process that loads them.
  if (target.machine->getTargetTriple().getArch() ==
      llvm::Triple(llvm::sys::getProcessTriple()).getArch())
    command.append({"--no-undefined", "--as-needed", libraryOf("erfc"), libraryOf("fopen")});
  if (lld::lldMain(command, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode != 0)
    return fail(StringRef(messages).split('\n').first);
  auto library = llvm::MemoryBuffer::getFile(libraryPath);
  if (!library)
    return fail(library.getError().message());
  StringRef bytes = (*library)->getBuffer();
  auto type = RankedTensorType::get(bytes.size(), IntegerType::get(kernels.getContext(), 8));
  return DenseElementsAttr::getFromRawBuffer(type, {bytes.begin(), bytes.end()});
}

} // namespace

LogicalResult linkKernels(ModuleOp module, const Target &target, const DumpFile &dump) {
  auto nested = module.lookupSymbol<ModuleOp>(kernelModuleName);
  if (!nested)
    return success();
  nested->remove();
  OwningOpRef<ModuleOp> kernels = nested;
  if (kernels->getBody()->empty())
    return success();
  FailureOr<DenseElementsAttr> library = buildLibrary(*kernels, target, dump);
  if (failed(library))
    return failure();
  Builder builder(module);
  module->setAttr(
      program::nativeAttr,
      builder.getDictionaryAttr({{"library", *library},
                                 {"cpu", builder.getStringAttr(target.name)},
                                 {"features", builder.getStrArrayAttr(target.features)}}));
  return success();
}

} // namespace tenon::cpu
