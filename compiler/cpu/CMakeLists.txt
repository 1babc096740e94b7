tenon_stage(tenon_cpu tenon_ttir)
