find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

# The commands call MLIR, so their code goes into the compiler's library.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/Start.cpp)
add_library(tenon_tools OBJECT ${sources})
tenon_layer(tenon_tools tenon_driver tenon_device tenon_io)
target_link_libraries(tenon_tools PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_options(tenon_tools PRIVATE -O1)
set_source_files_properties(tenon/Main.cpp PROPERTIES
                            COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}")
tenon_link_into_compiler(tenon_tools)
target_link_libraries(tenon_compiler_static PRIVATE tenon_device tenon_io)

# tenon_command(NAME FUNCTION): an executable that only calls FUNCTION of Mains.h.
function(tenon_command name main)
  add_executable(${name} Start.cpp)
  target_compile_definitions(${name} PRIVATE TENON_MAIN=${main})
  target_link_libraries(${name} PRIVATE tenon_compiler)
  install(TARGETS ${name})
endfunction()

tenon_command(tenon tenonMain)
tenon_command(tenon-opt optMain)
tenon_command(tenon-translate translateMain)
