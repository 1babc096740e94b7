find_package(Eigen3 REQUIRED NO_MODULE)
find_package(Threads REQUIRED)

# Shared, so that a process has one pool of threads whichever way it runs programs.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/mpi/[A-Za-z]+.cpp$")
add_library(tenon_runtime SHARED ${sources} ${TENON_BASE_SOURCES})
add_library(Tenon::Runtime ALIAS tenon_runtime)
set_target_properties(tenon_runtime PROPERTIES OUTPUT_NAME tenon EXPORT_NAME Runtime
                      PUBLIC_HEADER include/tenon.h VISIBILITY_INLINES_HIDDEN ON)
target_compile_options(tenon_runtime PRIVATE -O2 -fno-strict-aliasing -fno-math-errno)
if(TENON_SANITIZE)
  target_compile_options(tenon_runtime PRIVATE -O1)
endif()
# Idle workers sleep in its code.
target_link_options(tenon_runtime PRIVATE LINKER:-z,nodelete)
target_include_directories(tenon_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           $<INSTALL_INTERFACE:include>)
tenon_layer(tenon_runtime tenon_base)
target_link_libraries(tenon_runtime PRIVATE Eigen3::Eigen Threads::Threads)

# The runtime loads this when a program first needs other ranks.
if(NOT CMAKE_CROSSCOMPILING)
  set(MPI_CXX_SKIP_MPICXX ON)
  find_package(MPI COMPONENTS CXX)
endif()
if(MPI_FOUND)
  # Open MPI talks to mpirun through PMIx, and Debian installs the two together.
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(PMIX REQUIRED pmix)
  add_library(tenon-mpi MODULE ranks/mpi/Mpi.cpp ranks/mpi/Startup.cpp)
  # It links neither: the runtime loads them first, so that a wheel depends on no MPI.
  target_include_directories(tenon-mpi SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS} ${PMIX_INCLUDE_DIRS})
  target_compile_definitions(tenon-mpi PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS})
  install(TARGETS tenon-mpi LIBRARY DESTINATION lib)
endif()

include(CMakePackageConfigHelpers)
write_basic_package_version_file(TenonConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS tenon_runtime EXPORT TenonConfig LIBRARY DESTINATION lib
        PUBLIC_HEADER DESTINATION include)
install(EXPORT TenonConfig NAMESPACE Tenon:: DESTINATION lib/cmake/Tenon)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/TenonConfigVersion.cmake DESTINATION lib/cmake/Tenon)
