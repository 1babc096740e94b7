find_package(MLIR REQUIRED CONFIG HINTS /usr/lib/llvm-22/lib/cmake/mlir)
find_program(MLIR_TBLGEN mlir-tblgen REQUIRED HINTS ${LLVM_TOOLS_BINARY_DIR})

add_library(tenon_mlir INTERFACE)
target_include_directories(tenon_mlir SYSTEM INTERFACE ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
target_link_libraries(tenon_mlir INTERFACE MLIR LLVM)

# All code that calls MLIR is in this one library, that of the commands too: two copies of MLIR in a
# process would have two sets of type ids and options.
add_library(tenon_compiler SHARED)
set_target_properties(tenon_compiler PROPERTIES OUTPUT_NAME tenon-compiler)
target_link_libraries(tenon_compiler PUBLIC tenon_runtime)
target_link_options(tenon_compiler PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS tenon_compiler LIBRARY DESTINATION lib COMPONENT shared_llvm)
include(${PROJECT_SOURCE_DIR}/packaging/StaticCompiler.cmake)

# tenon_link_into_compiler(NAME): adds an object library to both builds of the compiler's library.
function(tenon_link_into_compiler name)
  target_link_libraries(tenon_compiler PRIVATE ${name})
  target_sources(tenon_compiler_static PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

# tenon_compiler_layer(NAME LAYERS...): the sources under this folder, as one layer.
# Without a Precompiled.h of its own, it shares the first layer's.
function(tenon_compiler_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  tenon_compiler_layer_of(${name} "${sources}" ${ARGN})
endfunction()

function(tenon_compiler_layer_of name sources)
  add_library(${name} OBJECT ${sources})
  tenon_link_into_compiler(${name})
  tenon_layer(${name} ${ARGN})
  target_link_libraries(${name} PUBLIC tenon_mlir)
  # The time of a compile is spent inside MLIR and LLVM; -O1 halves the time of a build.
  target_compile_options(${name} PRIVATE -O1)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/Precompiled.h)
    target_precompile_headers(${name} PRIVATE Precompiled.h)
    set(precompiler ${name})
  else()
    get_target_property(precompiler ${ARGV2} TENON_PRECOMPILER)
    target_precompile_headers(${name} REUSE_FROM ${precompiler})
  endif()
  set_target_properties(${name} PROPERTIES TENON_PRECOMPILER ${precompiler})
endfunction()

# tenon_tablegen(LAYER FILE.td OUTPUT FLAGS...): OUTPUT is included as if it lay beside FILE.td.
function(tenon_tablegen layer source output)
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set(generated ${PROJECT_BINARY_DIR}/generated)
  set(path ${generated}/${folder}/${output})
  cmake_path(GET path PARENT_PATH parent)
  file(MAKE_DIRECTORY ${parent})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${MLIR_TBLGEN} ${ARGN} ${includes} -I${PROJECT_SOURCE_DIR} -I${generated}
            ${CMAKE_CURRENT_SOURCE_DIR}/${source} --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${source} tenon_format_generated
    DEPFILE ${path}.d)
  target_sources(${layer} PRIVATE ${path})
endfunction()

# tenon_ops(LAYER NAME): the declarations and definitions of the ops in NAME.td.
function(tenon_ops layer name)
  tenon_tablegen(${layer} ${name}.td ${name}.h.inc -gen-op-decls)
  tenon_tablegen(${layer} ${name}.td ${name}.cpp.inc -gen-op-defs)
endfunction()

add_subdirectory(support)
add_subdirectory(ttir)
add_subdirectory(frontends)
add_subdirectory(codegen)
add_subdirectory(program)
add_subdirectory(targets/cpu)
add_subdirectory(targets/ttnn)
add_subdirectory(targets/linalg)
add_subdirectory(driver)

# What links the compiler may include what its driver does.
get_target_property(visible tenon_driver TENON_VISIBLE)
set_target_properties(tenon_compiler PROPERTIES TENON_VISIBLE "${visible}")
