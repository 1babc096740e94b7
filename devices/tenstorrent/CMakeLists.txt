find_package(nlohmann_json REQUIRED)

# The Python files travel inside the library, as string literals.
foreach(name helpers worker)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tt_${name}.py)
  file(READ tt_${name}.py text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/devices/tenstorrent/${name}.inc
       CONTENT "R\"py(@text@)py\"\n" @ONLY)
endforeach()

add_library(tenon_device STATIC Call.cpp Script.cpp Tenstorrent.cpp Workarounds.cpp Worker.cpp)
target_compile_options(tenon_device PRIVATE -O1)
tenon_layer(tenon_device tenon_runtime)
target_link_libraries(tenon_device PUBLIC nlohmann_json::nlohmann_json)
