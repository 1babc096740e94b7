tenon_stage(tenon_ttmlir tenon_ttir)
