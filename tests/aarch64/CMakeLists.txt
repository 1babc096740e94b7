add_executable(tenon-run run.cpp)
target_link_libraries(tenon-run PRIVATE tenon_io tenon_runtime)
