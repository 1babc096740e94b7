find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
tenon_compiler_layer(tenon_cpu tenon_codegen tenon_program)
target_link_libraries(tenon_cpu PUBLIC lldELF lldCommon)
