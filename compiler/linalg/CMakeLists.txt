tenon_stage(tenon_linalg tenon_cpu)
