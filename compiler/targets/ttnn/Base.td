include "compiler/program/ir/LibraryOps.td"

def TTNN_Dialect : Dialect {
  let name = "ttnn";
  let cppNamespace = "::tenon::ttnn";
  let summary = "The ops of Tenstorrent's TT-NN library, with tt-mlir's names";
  let dependentDialects = ["::tenon::program::ProgramDialect"];
  let extraClassDeclaration = "void addElementwiseOps();";
}
