add_library(tenon_tools INTERFACE)
tenon_layer(tenon_tools tenon_compiler tenon_device tenon_io)
target_link_libraries(tenon_tools INTERFACE tenon_mlir)

foreach(tool tenon-opt tenon-translate)
  add_executable(${tool} ${tool}.cpp)
  target_link_libraries(${tool} PRIVATE tenon_tools)
  install(TARGETS ${tool})
endforeach()
target_sources(tenon-opt PRIVATE Pipelines.cpp)

add_subdirectory(tenon)
