# Names the Debian packages that the build lacks, before CMake fails on the first of them.
find_program(DPKG_QUERY dpkg-query)
if(DPKG_QUERY)
  file(STRINGS ${CMAKE_CURRENT_LIST_DIR}/../packages.txt missing)
  # These serve `make`, or come with the Python that builds a wheel.
  list(REMOVE_ITEM missing ccache cmake ninja-build python3-dev python3-venv)
  if(NOT TENON_COMPILER)
    list(FILTER missing EXCLUDE REGEX "llvm|mlir|liblld|cli11|protozero|zstd|zlib")
  endif()
  if(NOT TENON_COMPILER AND NOT TENON_SANITIZE)
    list(REMOVE_ITEM missing libzip-dev)
  endif()
  execute_process(COMMAND ${DPKG_QUERY} -W "-f=\${Package}=\${db:Status-Status};" ${missing}
                  OUTPUT_VARIABLE states ERROR_QUIET)
  list(TRANSFORM states REPLACE "=installed$" "")
  list(REMOVE_ITEM missing "" ${states})
  if(missing)
    list(JOIN missing " " missing)
    message(FATAL_ERROR "Tenon needs system packages. Install them with:\n"
                        " sudo apt-get install ${missing}")
  endif()
endif()
