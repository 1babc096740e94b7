find_package(Threads REQUIRED)
foreach(cpu native x86-64-v3)
  add_executable(tenon-limits-${cpu} limits.cpp)
  target_compile_options(tenon-limits-${cpu} PRIVATE -O2 -march=${cpu} -mprefer-vector-width=512
                                                     -ffp-contract=fast)
  target_link_libraries(tenon-limits-${cpu} PRIVATE Threads::Threads)
endforeach()
