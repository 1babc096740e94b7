tenon_stage(tenon_driver tenon_stablehlo tenon_tosa tenon_ttmlir tenon_cpu tenon_linalg tenon_serialize)

set(folder ${PROJECT_BINARY_DIR}/generated/compiler/driver)
add_custom_command(
  OUTPUT ${folder}/jax_export_generated.h
  COMMAND ${FLATC} --cpp -o ${folder} ${CMAKE_CURRENT_SOURCE_DIR}/jax_export.fbs
  DEPENDS jax_export.fbs)
target_sources(tenon_driver PRIVATE ${folder}/jax_export_generated.h)
set_source_files_properties(Cache.cpp PROPERTIES COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}"
                            SKIP_PRECOMPILE_HEADERS ON)
