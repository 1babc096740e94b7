foreach(tool tenon-opt tenon-translate)
  add_executable(${tool} ${tool}.cpp)
  target_link_libraries(${tool} PRIVATE tenon_compiler tenon_device tenon_mlir)
  install(TARGETS ${tool})
endforeach()

add_subdirectory(tenon)
