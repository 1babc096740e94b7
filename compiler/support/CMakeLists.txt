tenon_compiler_layer(tenon_support tenon_base)
tenon_tablegen(tenon_support Elementwise.td Elementwise.h.inc -gen-op-interface-decls)
tenon_tablegen(tenon_support Elementwise.td Elementwise.cpp.inc -gen-op-interface-defs)
