find_package(nlohmann_json REQUIRED)

add_library(tenon_io STATIC Npy.cpp Safetensors.cpp)
target_compile_options(tenon_io PRIVATE -O2)
tenon_layer(tenon_io tenon_base)
target_link_libraries(tenon_io PRIVATE nlohmann_json::nlohmann_json)

# Only the commands, the Python package and a fuzzer read archives, so the runtime needs no libzip.
if(TENON_COMPILER OR TENON_SANITIZE)
  find_library(ZIP_LIBRARY zip REQUIRED)
  target_sources(tenon_io PRIVATE Npz.cpp TensorFiles.cpp)
  target_link_libraries(tenon_io PRIVATE ${ZIP_LIBRARY})
endif()
