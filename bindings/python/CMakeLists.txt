find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind REQUIRED CONFIG)

# build/python/tenon is the package: the extension modules, and links to the Python sources.
set(package ${PROJECT_BINARY_DIR}/python/tenon)
file(MAKE_DIRECTORY ${package}/_torch/decompositions ${package}/_jax ${package}/onnx)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tenon tenon/*.py tenon/*.pyi tenon/py.typed)
foreach(source ${sources})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tenon/${source} ${package}/${source} SYMBOLIC)
endforeach()

# JAX and PyTorch find Tenon by the entry points of pyproject.toml, in the build as in a wheel.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/pyproject.toml)
execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/cmake/dist_info.py
                        ${PROJECT_SOURCE_DIR}/pyproject.toml ${PROJECT_BINARY_DIR}/python
                COMMAND_ERROR_IS_FATAL ANY)

# The script that pip writes for a wheel.
file(GENERATE OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/tenon-pt2
     CONTENT "#!${Python_EXECUTABLE}\nfrom tenon._torch.command import main\n\nmain()\n"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

# Each module links only its part of these, so that running a program does not load LLVM.
add_library(tenon_python INTERFACE)
tenon_layer(tenon_python tenon_compiler tenon_device tenon_io)

function(tenon_module name sources)
  # With nanobind's own code in a package of its own, one module serves every Python from 3.11 on.
  nanobind_add_module(${name} ${sources} Arrays.cpp NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN tenon
                      BACKEND_MODULE nanobind_backend STABLE_ABI_VERSION 3.11)
  target_compile_options(${name} PRIVATE -O2)
  target_link_libraries(${name} PRIVATE Python::NumPy ${ARGN})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
  # Python would prefer a module for its own version, if another commit's build left one.
  file(REMOVE ${package}/${name}.${Python_SOABI}.so)
  install(TARGETS ${name} DESTINATION . COMPONENT wheel EXCLUDE_FROM_ALL)
endfunction()

tenon_module(_runtime "Runtime.cpp;Callbacks.cpp" tenon_device)
tenon_module(_compiler Compiler.cpp tenon_compiler tenon_io)
