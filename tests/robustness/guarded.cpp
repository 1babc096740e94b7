// `tenon-guarded FILE...`: runs each kernel with its buffers and scratch against pages that fault,
// first at their ends and then at their starts. Sanitizers cannot see into generated code.
#include "format/program_generated.h"
#include "runtime/host/NativeLibrary.h"
#include "tests/robustness/Programs.h"

#include <iostream>
#include <map>
#include <sys/mman.h>

using namespace tenon;
using namespace tenon::runtime;

namespace {

class Guarded {
public:
  Guarded(size_t bytes, bool atEnd) : length(alignUp(bytes, page) + 2 * page) {
    start = static_cast<std::byte *>(mmap(nullptr, length, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    require(mprotect(start + page, length - 2 * page, PROT_READ | PROT_WRITE) == 0, "no memory");
    data = atEnd ? start + length - page - bytes : start + page;
  }
  Guarded(const Guarded &) = delete;
  ~Guarded() { munmap(start, length); }

  std::byte *data;

private:
  static constexpr size_t page = 4096;
  std::byte *start;
  size_t length;
};

/// Takes each kernel, and runs it on copies.
class GuardedKernels : public Device {
public:
  GuardedKernels(const Program &program, bool atEnd)
      : program(program), library(*program.flatbuffer().native()), atEnd(atEnd) {}

  bool run(const fb::Command &command, void *const *buffers) override {
    const fb::KernelOp *kernel = command.op_as_KernelOp();
    if (!kernel)
      return false;
    // Operands that are one buffer stay one.
    std::map<std::pair<void *, size_t>, Guarded> copies;
    std::vector<void *> addresses;
    std::vector<size_t> sizes;
    for (const auto *list : {command.inputs(), command.outputs()})
      for (uint32_t number : *list) {
        void *buffer = buffers[addresses.size()];
        size_t bytes = sizes.emplace_back(program.tensor(number).type.bytes());
        addresses.push_back(copies.try_emplace({buffer, bytes}, bytes, atEnd).first->second.data);
        std::memcpy(addresses.back(), buffer, bytes);
      }
    if (program.flatbuffer().symbols())
      addresses.push_back(buffers[addresses.size()]);
    Guarded scratch(alignUp(program.resolve(int64_t(kernel->scratch_bytes())), 64), atEnd);
    for (int64_t task = 0; task < program.resolve(kernel->tasks()); ++task)
      library.find(kernel->symbol()->c_str())(addresses.data(), task, task + 1, scratch.data);
    for (size_t i = command.inputs()->size(); i < sizes.size(); ++i)
      std::memcpy(buffers[i], addresses[i], sizes[i]);
    return true;
  }
  void finish(bool) override {}

private:
  const Program &program;
  NativeLibrary library;
  bool atEnd;
};

void check(const char *path, const Program &plain) {
  std::vector<Tensor> inputs = seededInputs(plain);
  std::vector<TensorType> types;
  for (const Tensor &input : inputs)
    types.push_back(input.type);
  std::vector<Tensor> expected = plain(inputs);
  for (bool atEnd : {true, false}) {
    Program program = Program::load(path).forInputs(types);
    if (program.flatbuffer().native())
      program.use(std::make_unique<GuardedKernels>(program, atEnd));
    if (!sameBytes(program(seededInputs(program)), expected))
      fail(path, ": the results depend on where the buffers lie");
  }
}

} // namespace

int main(int argc, char **argv) try {
  for (const char *path : std::span(argv + 1, argc - 1))
    for (const Program &sized : atSeveralSizes(Program::load(path), /*count=*/40))
      check(path, sized);
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
