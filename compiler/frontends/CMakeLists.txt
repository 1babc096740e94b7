# This folder's own files are what the front ends share.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
tenon_compiler_layer_of(tenon_frontends "${sources}" tenon_ttir)

add_subdirectory(aten)
add_subdirectory(onnx)
add_subdirectory(stablehlo)
add_subdirectory(tosa)
add_subdirectory(ttmlir)
add_subdirectory(registry)
