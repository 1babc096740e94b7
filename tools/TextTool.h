// What tenon-opt and tenon-translate share.
#pragma once

#include "base/Error.h"
#include "base/Files.h"

#include "llvm/Support/LogicalResult.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

#include <iostream>

namespace tenon {

/// Calls `convert` with the input's text and a stream for its output, and gives the exit status.
/// `-` names the standard streams. An output file is written only on success, and then whole.
template <class Convert>
int runTextTool(const std::string &input, const std::string &output, Convert convert) try {
  using namespace base;
  if (output != "-")
    requireDistinct(output, input == "-" ? "/dev/stdin" : input);
  auto file = llvm::MemoryBuffer::getFileOrSTDIN(input);
  if (!file)
    fail("cannot read ", input, ": ", file.getError().message());
  std::string text;
  llvm::raw_string_ostream stream(text);
  bool converted = llvm::succeeded(convert((*file)->getBuffer().str(), stream));
  if (output == "-")
    require((std::cout << text).flush().good(), "cannot write to standard output");
  else if (converted)
    writeFile(output, std::array{std::as_bytes(std::span(text))});
  return converted ? 0 : 1;
} catch (const base::Error &error) {
  std::cerr << "error: " << error.what() << '\n';
  return 1;
}

} // namespace tenon
