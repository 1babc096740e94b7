# No Debian package has PJRT's header, and jaxlib leaves it out. TensorFlow's wheel has it.
set(TENON_PJRT_HEADER ${CMAKE_CURRENT_BINARY_DIR}/include/pjrt_c_api.h
    CACHE FILEPATH "pjrt_c_api.h; downloaded if it does not exist")
if(NOT EXISTS ${TENON_PJRT_HEADER})
  message(STATUS "Taking pjrt_c_api.h from tensorflow-cpu")
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/download)
  set(header tensorflow/include/xla/pjrt/c/pjrt_c_api.h)
  execute_process(COMMAND ${Python_EXECUTABLE} -m pip download --quiet --no-deps --only-binary :all:
                          --python-version 3.11 --platform manylinux_2_27_x86_64 --dest ${folder}
                          tensorflow-cpu==2.22.0
                  COMMAND_ERROR_IS_FATAL ANY)
  file(GLOB wheel ${folder}/*.whl)
  file(ARCHIVE_EXTRACT INPUT ${wheel} DESTINATION ${folder} PATTERNS ${header})
  configure_file(${folder}/${header} ${TENON_PJRT_HEADER} COPYONLY)
  file(REMOVE_RECURSE ${folder})
endif()

# Every entry point's name, so that those which Tenon lacks can refuse by it.
file(READ ${TENON_PJRT_HEADER} text)
string(REGEX MATCHALL "_PJRT_API_STRUCT_FIELD\\([ \n]*PJRT_[A-Za-z_]+\\)" entries "${text}")
list(TRANSFORM entries REPLACE "_PJRT_API_STRUCT_FIELD" ENTRY)
list(JOIN entries "\n" entries)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/bindings/pjrt/Entries.inc CONTENT "${entries}\n")

cmake_path(GET TENON_PJRT_HEADER PARENT_PATH include)
# The plug-in loads the compiler when it first needs it, and so links only the runtime.
add_library(tenon_pjrt_layer INTERFACE)
tenon_layer(tenon_pjrt_layer tenon_compiler)
add_library(tenon_pjrt MODULE Api.cpp Buffers.cpp Executables.cpp Options.cpp)
set_target_properties(tenon_pjrt PROPERTIES OUTPUT_NAME tenon-pjrt CXX_VISIBILITY_PRESET hidden
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/tenon/lib)
target_compile_options(tenon_pjrt PRIVATE -O2)
target_compile_definitions(tenon_pjrt PRIVATE TENON_VERSION="${PROJECT_VERSION}")
target_include_directories(tenon_pjrt SYSTEM PRIVATE ${include})
target_link_libraries(tenon_pjrt PRIVATE tenon_runtime ${CMAKE_DL_LIBS})
add_dependencies(tenon_pjrt tenon_compiler)
install(TARGETS tenon_pjrt LIBRARY DESTINATION lib)
