tenon_stage(tenon_support SOURCES Constants.cpp Elementwise.cpp Types.cpp)
tenon_tablegen(tenon_support Elementwise.td Elementwise.h.inc -gen-op-interface-decls)
tenon_tablegen(tenon_support Elementwise.td Elementwise.cpp.inc -gen-op-interface-defs)
