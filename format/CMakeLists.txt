find_program(FLATC flatc REQUIRED)
set(folder ${PROJECT_BINARY_DIR}/generated/format)
file(MAKE_DIRECTORY ${folder})

set(rows elementwise.fbs Elementwise.inc TTIRElementwise.td TTNNElementwise.td
         StableHLOElementwise.td CHLOElementwise.td BroadcastingElementwise.td
         VHLOElementwise.inc TosaElementwise.inc DeviceElementwise.inc)
list(TRANSFORM rows PREPEND ${folder}/)
add_custom_command(
  OUTPUT ${rows}
  COMMAND Python::Interpreter generate.py elementwise.toml ${folder}
  DEPENDS generate.py elementwise.toml
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

set(schemas ${folder}/elementwise.fbs element_type.fbs linear_algebra.fbs program.fbs)
foreach(schema ${schemas})
  cmake_path(GET schema STEM name)
  add_custom_command(
    OUTPUT ${folder}/${name}_generated.h
    COMMAND ${FLATC} --cpp --scoped-enums -I ${folder} -o ${folder} ${schema}
    DEPENDS ${schemas}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  list(APPEND headers ${folder}/${name}_generated.h)
endforeach()

add_custom_target(tenon_format_generated DEPENDS ${rows} ${headers})
add_library(tenon_format INTERFACE)
tenon_layer(tenon_format)
add_dependencies(tenon_format tenon_format_generated)
