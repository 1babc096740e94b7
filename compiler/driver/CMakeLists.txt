tenon_compiler_layer(tenon_driver tenon_frontend_registry tenon_cpu tenon_ttnn tenon_linalg tenon_runtime)

set_source_files_properties(Cache.cpp PROPERTIES COMPILE_DEFINITIONS TENON_VERSION="${PROJECT_VERSION}"
                            SKIP_PRECOMPILE_HEADERS ON)
