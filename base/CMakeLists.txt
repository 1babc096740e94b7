# The code is linked into the runtime's library, so that a process has one copy of its state.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(tenon_base INTERFACE)
tenon_layer(tenon_base tenon_format)
set(TENON_BASE_SOURCES ${sources} PARENT_SCOPE)
