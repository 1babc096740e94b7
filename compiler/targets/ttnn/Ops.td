include "compiler/targets/ttnn/Base.td"

defm TTNN_ : Tenon_LibraryOps<TTNN_Dialect>;
