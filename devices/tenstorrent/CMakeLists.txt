find_package(nlohmann_json REQUIRED)

# The Python files travel inside the library, as string literals.
function(embed_python name)
  set(literals "")
  foreach(part ${ARGN})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS tt_${part}.py)
    file(READ tt_${part}.py text)
    string(APPEND literals "R\"py(${text}\n\n)py\"\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/devices/tenstorrent/${name}.inc
       CONTENT "@literals@" @ONLY)
endfunction()
embed_python(release release)
embed_python(helpers tensors movement bits functions layers)
embed_python(worker worker)

add_library(tenon_device STATIC Call.cpp Placement.cpp Release.cpp Script.cpp Tenstorrent.cpp
                                Workarounds.cpp Worker.cpp)
target_compile_options(tenon_device PRIVATE -O1)
tenon_layer(tenon_device tenon_runtime)
target_link_libraries(tenon_device PUBLIC nlohmann_json::nlohmann_json)
