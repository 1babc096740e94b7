add_compile_options(-O1)

foreach(tool load guarded)
  add_executable(tenon-${tool} ${tool}.cpp)
  target_link_libraries(tenon-${tool} PRIVATE tenon_runtime)
endforeach()

# The fuzz targets are compiled in every build, and linked only where libFuzzer is wanted.
function(tenon_fuzzer name isLinked)
  if(isLinked)
    add_executable(fuzz-${name} ${ARGN})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer,address,undefined)
  else()
    add_library(fuzz-${name} OBJECT ${ARGN})
  endif()
  target_link_libraries(fuzz-${name} PRIVATE tenon_io tenon_runtime)
endfunction()

string(FIND "${TENON_SANITIZE}" fuzzer at)
string(COMPARE NOTEQUAL ${at} -1 isFuzzing)
foreach(name tenon npy npz safetensors)
  tenon_fuzzer(${name} ${isFuzzing} fuzz_${name}.cpp)
endforeach()

# Only the readers are instrumented: they take the place of the compiler's own copies.
function(tenon_model_fuzzer name)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/compiler/ OUTPUT_VARIABLE readers)
  tenon_fuzzer(${name} ON fuzz_model.cpp ${readers})
  set_target_properties(fuzz-${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  target_compile_options(fuzz-${name} PRIVATE -fsanitize=fuzzer-no-link,address,undefined
                         -fno-sanitize=vptr -fno-sanitize-recover=all -gline-tables-only)
  target_link_libraries(fuzz-${name} PRIVATE tenon_compiler tenon_mlir)
endfunction()

if(TENON_COMPILER)
  tenon_model_fuzzer(vhlo frontends/MlirFile.cpp frontends/stablehlo/Frontend.cpp support/Limits.cpp
                     support/bytecode/Builtin.cpp support/bytecode/Cursor.cpp support/bytecode/Read.cpp
                     frontends/stablehlo/JaxExport.cpp frontends/stablehlo/portable/Encoding.cpp
                     frontends/stablehlo/portable/Ops.cpp)
  tenon_model_fuzzer(onnx frontends/onnx/read/Import.cpp frontends/onnx/read/Model.cpp
                     frontends/onnx/read/Order.cpp frontends/onnx/read/Tensors.cpp)
endif()
