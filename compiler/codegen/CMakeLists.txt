tenon_stage(tenon_codegen tenon_ttir)
