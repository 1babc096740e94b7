# The project that pip configures. It builds Tenon in a build folder of Tenon's own, and installs a
# wheel's share of it. `make wheel` can therefore use build/, whose settings pip would overwrite.
cmake_minimum_required(VERSION 3.25)
project(TenonWheel LANGUAGES NONE)

set(TENON_BUILD "" CACHE PATH "A configured build of Tenon to use instead of a new one")
if(NOT TENON_BUILD)
  set(TENON_BUILD ${PROJECT_BINARY_DIR}/tenon)
  execute_process(COMMAND ${CMAKE_COMMAND} -S ${PROJECT_SOURCE_DIR}/.. -B ${TENON_BUILD}
                          -G ${CMAKE_GENERATOR} -DCMAKE_MAKE_PROGRAM=${CMAKE_MAKE_PROGRAM}
                          -DPython_EXECUTABLE=${Python_EXECUTABLE} -DTENON_TESTS=OFF
                  COMMAND_ERROR_IS_FATAL ANY)
endif()

set(notices ${PROJECT_BINARY_DIR}/THIRD_PARTY_NOTICES.txt)
add_custom_target(tenon_wheel ALL
                  COMMAND ${CMAKE_COMMAND} --build ${TENON_BUILD} --target all tenon_compiler_static
                  COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/notices.py ${notices}
                  USES_TERMINAL VERBATIM)

install(FILES _tenon_command.py DESTINATION ${SKBUILD_PLATLIB_DIR})
install(FILES ${notices} DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
# "Unspecified" is what every installation has. The compiler that needs the shared LLVM is in neither.
foreach(component Unspecified wheel)
  install(CODE "execute_process(COMMAND \"${CMAKE_COMMAND}\" --install \"${TENON_BUILD}\" --strip
                                --component ${component} --prefix \"\${CMAKE_INSTALL_PREFIX}\"
                                COMMAND_ERROR_IS_FATAL ANY)")
endforeach()
