gpuyard_part(base HOT USES Threads::Threads nlohmann_json::nlohmann_json APART fmt.cpp json.cpp)
target_include_directories(base SYSTEM PUBLIC ${FMT_INCLUDE_DIR})
target_compile_definitions(base PUBLIC GPUYARD_VERSION="${PROJECT_VERSION}")
