// `run PROGRAM INPUTS RESULTS`: what `tenon run` does, without the compiler, for a cross build.
#include "io/Formats.h"
#include "runtime/Program.h"

#include <iostream>

using namespace tenon::io;
using namespace tenon::runtime;

int main(int argc, char **argv) try {
  require(argc == 4, "expected a .tenon file and two .safetensors files");
  Program program = Program::load(argv[1]);
  std::vector<Tensor> inputs(program.inputs().size());
  for (const NamedTensor &given : parseSafetensors(Buffer::read(argv[2])))
    for (size_t i = 0; i < inputs.size(); ++i)
      if (program.inputs()[i].isCalled(given.name))
        inputs[i] = given.tensor;
  std::vector<NamedTensor> results;
  for (const Tensor &tensor : program(inputs))
    results.push_back({join("result", results.size()), tensor});
  writeSafetensors(argv[3], results);
} catch (const std::exception &error) {
  std::cerr << error.what() << '\n';
  return 1;
}
