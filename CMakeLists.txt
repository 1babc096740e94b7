cmake_minimum_required(VERSION 3.25)
project(Tenon VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# Contraction into fused multiply-adds would break "elementwise ops round one by one".
add_compile_options(-Wall -Wextra -Wno-unused-parameter -Werror -ffp-contract=off)
add_link_options(-fuse-ld=lld)
include_directories(${PROJECT_SOURCE_DIR})
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

add_subdirectory(format)
add_subdirectory(runtime)
add_subdirectory(tests/aarch64)
# LLVM is needed only to compile, so a cross build is the runtime alone.
if(CMAKE_CROSSCOMPILING)
  return()
endif()
add_subdirectory(compiler)
add_subdirectory(tools)
add_subdirectory(python)
add_subdirectory(benchmarks)
