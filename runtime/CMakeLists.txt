find_package(Eigen3 REQUIRED NO_MODULE)
find_package(nlohmann_json REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(tenon_runtime STATIC ${sources})
target_compile_options(tenon_runtime PRIVATE -O2 -fno-strict-aliasing -fno-math-errno)
target_link_libraries(tenon_runtime PUBLIC tenon_format
                      PRIVATE Eigen3::Eigen nlohmann_json::nlohmann_json Threads::Threads)
