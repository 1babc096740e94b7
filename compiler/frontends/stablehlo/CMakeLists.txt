tenon_compiler_layer(tenon_stablehlo tenon_frontends)
tenon_tablegen(tenon_stablehlo Base.td Interfaces.h.inc -gen-op-interface-decls)
tenon_tablegen(tenon_stablehlo Base.td Interfaces.cpp.inc -gen-op-interface-defs)
tenon_tablegen(tenon_stablehlo Attributes.td Enums.h.inc -gen-enum-decls)
tenon_tablegen(tenon_stablehlo Attributes.td Enums.cpp.inc -gen-enum-defs)
foreach(dialect StableHLO CHLO Sdy)
  string(TOLOWER -attrdefs-dialect=${dialect} only)
  tenon_tablegen(tenon_stablehlo Attributes.td ${dialect}Attrs.h.inc -gen-attrdef-decls ${only})
  tenon_tablegen(tenon_stablehlo Attributes.td ${dialect}Attrs.cpp.inc -gen-attrdef-defs ${only})
endforeach()

# A family of ops is a pair of files, XOps.td and XOps.cpp, and needs no other registration.
# XOps.cpp begins by including XOps.h and ends by including XOps.inc; both are written here.
set(generated ${PROJECT_BINARY_DIR}/generated/compiler/frontends/stablehlo)
file(GLOB families CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *Ops.td)
list(TRANSFORM families REPLACE "\\.td$" "")
foreach(family ${families})
  tenon_ops(tenon_stablehlo ${family})
  file(CONFIGURE OUTPUT ${generated}/${family}.h CONTENT [[
#pragma once
#include "compiler/frontends/stablehlo/Family.h"
#define GET_OP_CLASSES
#include "compiler/frontends/stablehlo/${family}.h.inc"
]])
  file(CONFIGURE OUTPUT ${generated}/${family}.inc CONTENT [[
#define GET_OP_CLASSES
#include "compiler/frontends/stablehlo/${family}.cpp.inc"
namespace tenon::stablehlo {
void add${family}(mlir::Dialect &dialect) {
  addOps<
#define GET_OP_LIST
#include "compiler/frontends/stablehlo/${family}.cpp.inc"
  >(dialect);
}
}
]])
  string(APPEND list "FAMILY(${family})\n")
endforeach()
file(CONFIGURE OUTPUT ${generated}/Families.inc CONTENT "${list}#undef FAMILY\n")

add_custom_command(
  OUTPUT ${generated}/jax_export_generated.h
  COMMAND ${FLATC} --cpp -o ${generated} ${CMAKE_CURRENT_SOURCE_DIR}/jax_export.fbs
  DEPENDS jax_export.fbs)
target_sources(tenon_stablehlo PRIVATE ${generated}/jax_export_generated.h)
