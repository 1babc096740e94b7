tenon_compiler_layer(tenon_program tenon_ttir)
tenon_tablegen(tenon_program ir/Base.td ir/Dialect.h.inc -gen-dialect-decls)
tenon_tablegen(tenon_program ir/Base.td ir/Dialect.cpp.inc -gen-dialect-defs)
tenon_ops(tenon_program ir/Ops)
