# The plug-in loads the compiler when it first needs it, and so links only the runtime.
add_library(tenon_pjrt_layer INTERFACE)
tenon_layer(tenon_pjrt_layer tenon_compiler)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tenon_pjrt MODULE ${sources})
set_target_properties(tenon_pjrt PROPERTIES OUTPUT_NAME tenon-pjrt CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/tenon/lib)
target_compile_options(tenon_pjrt PRIVATE -O2)
target_compile_definitions(tenon_pjrt PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon_pjrt PRIVATE tenon_runtime ${CMAKE_DL_LIBS})
add_dependencies(tenon_pjrt tenon_compiler)
install(TARGETS tenon_pjrt LIBRARY DESTINATION lib)
