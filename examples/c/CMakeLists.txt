cmake_minimum_required(VERSION 3.25)
project(TenonExample C)

if(NOT TARGET Tenon::Runtime)
  find_package(Tenon REQUIRED)
endif()
add_executable(run-raw run.c)
target_link_libraries(run-raw PRIVATE Tenon::Runtime)
