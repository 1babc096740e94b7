tenon_stage(tenon_tosa tenon_ttir)
