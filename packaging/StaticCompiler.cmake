# The wheel's libtenon-compiler.so: the same objects as in a development build, but with MLIR, LLVM
# and LLD linked in and hidden. It takes the place of the other library, so nothing else is built
# twice. `LD_LIBRARY_PATH=build/static` runs the commands and Python on it.
add_library(tenon_compiler_static SHARED EXCLUDE_FROM_ALL ${CMAKE_CURRENT_LIST_DIR}/StandIns.cpp)
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
set_target_properties(tenon_compiler_static PROPERTIES OUTPUT_NAME tenon-compiler
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/static LINK_DEPENDS ${exports})
target_include_directories(tenon_compiler_static SYSTEM PRIVATE ${LLVM_INCLUDE_DIRS})
# No reference stays open, not even a weak one, since another LLVM in the process could answer it.
target_link_options(tenon_compiler_static PRIVATE LINKER:--no-undefined,-z,nodynamic-undefined-weak
                    LINKER:--version-script=${exports},--gc-sections,--as-needed)
install(TARGETS tenon_compiler_static LIBRARY DESTINATION lib COMPONENT wheel EXCLUDE_FROM_ALL)

# Debian's CMake targets for these archives all link the shared LLVM, so name the files instead.
# The linker takes from them only what is called.
file(GLOB archives ${LLVM_LIBRARY_DIR}/libMLIR*.a ${LLVM_LIBRARY_DIR}/libLLVM*.a
                   ${LLVM_LIBRARY_DIR}/liblldCommon.a ${LLVM_LIBRARY_DIR}/liblldELF.a)
target_link_libraries(tenon_compiler_static PRIVATE tenon_runtime ${archives} z zstd)

# LLD initialises every back end, which would link them all. Keep those that `--cpu` can name.
set(omitted ${LLVM_TARGETS_TO_BUILD})
list(REMOVE_ITEM omitted AArch64 X86)
foreach(backend ${omitted})
  foreach(part TargetInfo Target TargetMC AsmPrinter AsmParser)
    target_link_options(tenon_compiler_static PRIVATE
                        LINKER:--defsym=LLVMInitialize${backend}${part}=initializeOmittedBackend)
  endforeach()
endforeach()
