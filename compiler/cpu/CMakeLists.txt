find_package(LLD REQUIRED CONFIG HINTS ${LLVM_LIBRARY_DIR}/cmake/lld)
tenon_stage(tenon_cpu tenon_ttir tenon_ttnn lldELF lldCommon)
