#include "runtime/Stages.h"

#include "format/Weights.h"
#include "runtime/Image.h"

#include <cstring>

namespace tenon::runtime {
namespace {

const TensorType sizeType{ElementType::I64, {}};

/// A tensor without elements, whose shape has the value of `size`.
Tensor asShape(const Tensor &size) {
  int64_t rows = 0;
  std::memcpy(&rows, size.data(), sizeof rows);
  if (rows < 0)
    fail("the model has computed the size ", rows, ", which is negative");
  return {{ElementType::I8, {rows, 0}}, size.buffer.slice(0, 0)};
}

void verifyStage(const Program &stage, const fb::Stage &stored) {
  const std::vector<Result> &results = stage.results();
  auto isSize = [](const Result &result) { return result.type == sizeType; };
  require(stored.size_count() <= results.size() &&
              std::all_of(results.begin(), results.begin() + stored.size_count(), isSize),
          "a stage's size is not one i64");
  require(stage.ranks() == 1 && std::ranges::none_of(stage.inputs(), &Input::donated),
          "a stage has several ranks or a donated input");
}

} // namespace

std::vector<Program> loadStages(const Program &whole, LoadOptions options) {
  const fb::Program &file = whole.flatbuffer();
  // The checksum of the whole has covered them.
  options.verifyWeights = false;
  return naming("the program is malformed", [&] {
    require(file.stages()->size() > 0 && whole.pieces().size() == 1 && file.inputs()->size() == 0,
            "it has both stages and tensors of its own, or neither");
    std::vector<Program> stages;
    uint64_t end = 0;
    for (const fb::Stage *stored : *file.stages()) {
      uint64_t offset = stored->offset();
      require(offset >= end && offset % tensorAlignment == 0 && offset <= file.weights_bytes() &&
                  stored->bytes() <= file.weights_bytes() - offset,
              "a stage lies outside its place");
      end = offset + stored->bytes();
      Buffer image = whole.pieces().front().slice(file.weights_offset() + offset, stored->bytes());
      require(!verifyImage(image, options).stages(), "a stage has stages");
      verifyStage(stages.emplace_back(image, options), *stored);
    }
    return stages;
  });
}

std::vector<Tensor> runStages(const Program &whole, std::span<const Tensor> inputs,
                              const RunStage &run) {
  if (whole.stages().empty())
    return run(whole.forInputs(typesOf(inputs)), inputs);
  std::vector<Tensor> known(inputs.begin(), inputs.end());
  std::vector<Tensor> results;
  for (size_t number = 0; number < whole.stages().size(); ++number) {
    auto close = [&] { return whole.stages()[number].forInputs(typesOf(known)); };
    results =
        run(number == 0
                ? close()
                : naming("a size that the model has computed does not suit its later nodes", close),
            known);
    size_t sizeCount = whole.flatbuffer().stages()->Get(number)->size_count();
    for (size_t i = 0; i < results.size(); ++i)
      known.push_back(i < sizeCount ? asShape(results[i]) : results[i]);
  }
  return results;
}

std::vector<TensorType> typesOf(std::span<const Tensor> tensors) {
  std::vector<TensorType> types;
  for (const Tensor &tensor : tensors)
    types.push_back(tensor.type);
  return types;
}

} // namespace tenon::runtime
