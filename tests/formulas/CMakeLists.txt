add_executable(tenon-formula formula.cpp)
target_link_libraries(tenon-formula PRIVATE tenon_compiler tenon_mlir)
