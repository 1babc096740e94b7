add_compile_options(-O1)

foreach(tool load guarded)
  add_executable(tenon-${tool} ${tool}.cpp)
  target_link_libraries(tenon-${tool} PRIVATE tenon_runtime)
endforeach()

# The fuzz targets are compiled in every build, and linked only where libFuzzer is wanted.
function(tenon_fuzzer name isLinked)
  if(isLinked)
    add_executable(fuzz-${name} fuzz_${name}.cpp ${ARGN})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer,address,undefined)
  else()
    add_library(fuzz-${name} OBJECT fuzz_${name}.cpp)
  endif()
  target_link_libraries(fuzz-${name} PRIVATE tenon_io tenon_runtime)
endfunction()

string(FIND "${TENON_SANITIZE}" fuzzer at)
string(COMPARE NOTEQUAL ${at} -1 isFuzzing)
foreach(name tenon npy npz safetensors)
  tenon_fuzzer(${name} ${isFuzzing})
endforeach()

if(TENON_COMPILER)
  # Only the readers are instrumented: they take the place of the compiler's own copies.
  set(readers frontends/MlirFile.cpp frontends/stablehlo/Frontend.cpp support/Limits.cpp
              support/bytecode/Builtin.cpp
              support/bytecode/Cursor.cpp support/bytecode/Read.cpp frontends/stablehlo/JaxExport.cpp
              frontends/stablehlo/portable/Encoding.cpp frontends/stablehlo/portable/Ops.cpp)
  list(TRANSFORM readers PREPEND ${PROJECT_SOURCE_DIR}/compiler/)
  tenon_fuzzer(vhlo ON ${readers})
  set_target_properties(fuzz-vhlo PROPERTIES EXCLUDE_FROM_ALL ON)
  target_compile_options(fuzz-vhlo PRIVATE -fsanitize=fuzzer-no-link,address,undefined
                         -fno-sanitize=vptr -fno-sanitize-recover=all -gline-tables-only)
  target_link_libraries(fuzz-vhlo PRIVATE tenon_compiler tenon_mlir)
endif()
