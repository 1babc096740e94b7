#include "base/Elements.h"
#include "runtime/Program.h"

#include <deque>
#include <tenon.h>

using namespace tenon;
using namespace tenon::runtime;

struct tenon_program {
  explicit tenon_program(const Program &loaded) : program(loaded) {
    auto add = [&](const auto &value, const std::string &label, bool donated) {
      const TensorType &type = value.type;
      std::vector<const char *> &texts = dimensions.emplace_back();
      for (const std::string &formula : value.formulas)
        texts.push_back(formula.empty() ? nullptr : formula.c_str());
      tensors.push_back({names.emplace_back(value.name.empty() ? label : value.name).c_str(),
                         dtypes.emplace_back(info(type.element).numpy).c_str(), type.shape.data(),
                         type.shape.size(), value.isOpen() ? 0 : type.bytes(), donated,
                         texts.data()});
      alignments.push_back(alignmentOf(type.element));
    };
    for (const Input &input : program.inputs())
      add(input, input.label, input.donated);
    for (size_t i = 0; i < program.results().size(); ++i)
      add(program.results()[i], join("result", i), false);
  }

  Program program;
  // Of the inputs, then the results.
  std::deque<std::string> names, dtypes;
  std::deque<std::vector<const char *>> dimensions;
  std::vector<tenon_tensor> tensors;
  std::vector<size_t> alignments;
};

struct tenon_results {
  std::vector<Tensor> tensors;
};

namespace {

thread_local std::string lastError;

/// 0, or 1 if `body` throws.
template <class Body>
int status(Body body) {
  try {
    body();
    return 0;
  } catch (const std::exception &error) {
    lastError = messageOf(error);
    return 1;
  }
}

/// The address of the buffer for the input or result with this number.
void *checkedAddress(const tenon_program &loaded, size_t number, tenon_buffer buffer) {
  const tenon_tensor &tensor = loaded.tensors[number];
  auto [address, bytes] = buffer;
  if (bytes != tensor.bytes)
    fail(tensor.name, ": expected ", tensor.bytes, " bytes, given ", bytes);
  if (bytes && (!address || reinterpret_cast<uintptr_t>(address) % loaded.alignments[number]))
    fail(tensor.name, " is null, or not aligned for ", tensor.dtype);
  return address;
}

void requireApart(const tenon_program &loaded, std::span<void *const> data) {
  size_t inputs = loaded.program.inputs().size();
  for (size_t written = 0; written < data.size(); ++written) {
    int updated = written < inputs ? -1 : loaded.program.results()[written - inputs].inInput;
    if ((written < inputs && !loaded.tensors[written].donated) ||
        (updated >= 0 && data[updated] == data[written]))
      continue;
    auto *begin = static_cast<std::byte *>(data[written]);
    for (size_t other = 0; other < data.size(); ++other) {
      auto *start = static_cast<std::byte *>(data[other]);
      bool isItsUpdate = other >= inputs && start == begin &&
                         loaded.program.results()[other - inputs].inInput == int(written);
      if (other != written && !isItsUpdate && start < begin + loaded.tensors[written].bytes &&
          begin < start + loaded.tensors[other].bytes)
        fail(loaded.names[written], " is written, and overlaps ", loaded.names[other]);
    }
  }
}

} // namespace

const char *tenon_error() { return lastError.c_str(); }

tenon_program *tenon_load(const char *path, unsigned flags, uint64_t max_memory) {
  tenon_program *loaded = nullptr;
  status([&] {
    require(path, "the path is null");
    require(flags <= (TENON_NO_NATIVE | TENON_VERIFY | TENON_MMAP),
            "a flag is unknown to this Tenon");
    LoadOptions options{.native = !(flags & TENON_NO_NATIVE),
                        .mmap = (flags & TENON_MMAP) != 0,
                        .maxMemory = max_memory};
    if (flags & TENON_VERIFY)
      options.verifyWeights = true;
    Program program = Program::load(path, options);
    naming(path, [&] { program.prepare(); });
    loaded = new tenon_program(program);
  });
  return loaded;
}

void tenon_free(tenon_program *program) { delete program; }

size_t tenon_input_count(const tenon_program *program) {
  return program ? program->program.inputs().size() : 0;
}

size_t tenon_result_count(const tenon_program *program) {
  return program ? program->program.results().size() : 0;
}

const tenon_tensor *tenon_input(const tenon_program *program, size_t index) {
  return index < tenon_input_count(program) ? &program->tensors[index] : nullptr;
}

const tenon_tensor *tenon_result(const tenon_program *program, size_t index) {
  return index < tenon_result_count(program) ? &program->tensors[tenon_input_count(program) + index]
                                             : nullptr;
}

tenon_program *tenon_specialize(const tenon_program *program, const int64_t *const *shapes,
                                size_t input_count) {
  tenon_program *closed = nullptr;
  status([&] {
    require(program && (shapes || !input_count), "a pointer is null");
    const std::vector<Input> &inputs = program->program.inputs();
    if (input_count != inputs.size())
      fail("expected ", inputs.size(), " shapes, given ", input_count);
    std::vector<TensorType> types;
    for (size_t i = 0; i < inputs.size(); ++i) {
      TensorType &type = types.emplace_back(inputs[i].type);
      if (shapes[i])
        std::copy_n(shapes[i], type.rank(), type.shape.begin());
      else if (inputs[i].isOpen())
        fail(inputs[i].title(), " is ", inputs[i].str(), " and needs a shape");
    }
    Program sized = program->program.forInputs(types);
    sized.prepare();
    closed = new tenon_program(sized);
  });
  return closed;
}

tenon_program *tenon_session(const tenon_program *program) {
  tenon_program *session = nullptr;
  status([&] {
    require(program, "a pointer is null");
    session = new tenon_program(program->program.session());
  });
  return session;
}

int tenon_reset(const tenon_program *program) {
  return status([&] {
    require(program, "a pointer is null");
    program->program.reset();
  });
}

int tenon_run(const tenon_program *program, const tenon_buffer *inputs, size_t input_count,
              const tenon_buffer *results, size_t result_count) {
  return status([&] {
    require(program && (inputs || !input_count) && (results || !result_count), "a pointer is null");
    require(program->program.stages().empty(),
            "the sizes of the program's results depend on values; run it with tenon_call");
    require(!program->program.isOpen(),
            "the program has open dimensions; run what tenon_specialize gives");
    if (input_count != tenon_input_count(program) || result_count != tenon_result_count(program))
      fail("expected ", tenon_input_count(program), " inputs and ", tenon_result_count(program),
           " results, given ", input_count, " and ", result_count);
    std::vector<void *> data;
    for (size_t i = 0; i < program->tensors.size(); ++i)
      data.push_back(
          checkedAddress(*program, i, i < input_count ? inputs[i] : results[i - input_count]));
    requireApart(*program, data);
    program->program.runInto(data.data(), data.data() + input_count);
  });
}

tenon_results *tenon_call(const tenon_program *program, const tenon_buffer *inputs,
                          size_t input_count) {
  tenon_results *results = nullptr;
  status([&] {
    require(program && (inputs || !input_count), "a pointer is null");
    if (input_count != tenon_input_count(program))
      fail("expected ", tenon_input_count(program), " inputs, given ", input_count);
    std::vector<Tensor> tensors;
    for (const Input &input : program->program.inputs()) {
      require(!input.isOpen(), "the program has open dimensions; run what tenon_specialize gives");
      void *address = checkedAddress(*program, tensors.size(), inputs[tensors.size()]);
      Buffer memory = Buffer::borrow(address, input.type.bytes());
      // A result may be left in a donated input, and must outlive the caller's memory.
      tensors.push_back({input.type, input.donated ? Buffer::copyOf(memory.span()) : memory});
    }
    results = new tenon_results{program->program(tensors)};
  });
  return results;
}

const int64_t *tenon_results_shape(const tenon_results *results, size_t index) {
  bool exists = results && index < results->tensors.size();
  return exists ? results->tensors[index].type.shape.data() : nullptr;
}

const void *tenon_results_data(const tenon_results *results, size_t index) {
  return results && index < results->tensors.size() ? results->tensors[index].data() : nullptr;
}

void tenon_results_free(tenon_results *results) { delete results; }

int tenon_set_thread_count(int count) {
  return status([&] { setThreadCount(count); });
}
