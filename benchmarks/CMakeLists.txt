find_package(Threads REQUIRED)
add_executable(tenon-limits limits.cpp)
target_compile_options(tenon-limits PRIVATE -O2 -march=native -mprefer-vector-width=512 -ffp-contract=fast)
target_link_libraries(tenon-limits PRIVATE Threads::Threads)
