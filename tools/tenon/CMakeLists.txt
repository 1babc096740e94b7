find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(tenon ${sources})
target_compile_options(tenon PRIVATE -O1)
set_source_files_properties(Main.cpp PROPERTIES COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}")
target_link_libraries(tenon PRIVATE tenon_tools CLI11::CLI11 nlohmann_json::nlohmann_json)
install(TARGETS tenon)
