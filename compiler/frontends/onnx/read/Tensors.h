// ONNX's element types, and its stored tensors as MLIR's constants.
#pragma once

#include "base/Buffer.h"
#include "compiler/frontends/onnx/read/Model.h"

#include "mlir/IR/BuiltinAttributes.h"

namespace tenon::onnx {

/// The type that ONNX gives this number. Throws if it is a string's, or unknown.
mlir::Type elementTypeOf(int64_t number, mlir::MLIRContext *context);

/// Reads the tensors of one model. It throws a `base::Error` for one that is not what it declares.
class TensorReader {
public:
  /// A name in angle brackets is that of a model that is no file.
  explicit TensorReader(std::string modelFile) : modelFile(std::move(modelFile)) {}

  mlir::ElementsAttr read(const StoredTensor &tensor, mlir::MLIRContext *context) const;
  /// The files that hold the model's external tensors.
  std::vector<std::filesystem::path> filesOf(const Model &model) const;

private:
  std::filesystem::path fileOf(const StoredTensor &tensor) const;
  base::Buffer readExternal(const StoredTensor &tensor, uint64_t expectedBytes) const;

  std::string modelFile;
};

} // namespace tenon::onnx
