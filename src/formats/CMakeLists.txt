gpuyard_part(formats USES logs model APART toml_entries.cpp)
target_include_directories(formats SYSTEM PRIVATE ${TOML_INCLUDE_DIR})

include(${PROJECT_SOURCE_DIR}/cmake/Pages.cmake)
target_sources(formats PRIVATE ${PAGES_SOURCE})
set_source_files_properties(${PAGES_SOURCE} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
