# Bundles ui/ and turns the bundle into PAGES_SOURCE, so that installed machines need no Node.
find_program(NPM npm REQUIRED)
find_program(NODE node REQUIRED)

set(ui ${PROJECT_SOURCE_DIR}/ui)
set(bundle ${CMAKE_BINARY_DIR}/ui)
set(PAGES_SOURCE ${bundle}/pages.cpp)
file(GLOB_RECURSE ui_sources CONFIGURE_DEPENDS ${ui}/src/* ${PROJECT_SOURCE_DIR}/docs/reference/charts.md)

# npm writes this file last, so every build folder shares one installation.
add_custom_command(
  OUTPUT ${ui}/node_modules/.package-lock.json
  COMMAND ${NPM} install --no-save --ignore-scripts --no-audit --no-fund --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch node_modules/.package-lock.json
  DEPENDS ${ui}/package-lock.json
  WORKING_DIRECTORY ${ui}
  COMMENT "Installing the pages' packages")

add_custom_command(
  OUTPUT ${PAGES_SOURCE}
  COMMAND ${NODE} build.mjs ${bundle}
  COMMAND ${CMAKE_COMMAND} -DBUNDLE=${bundle} -P ${CMAKE_CURRENT_LIST_DIR}/EmbedPages.cmake
  DEPENDS ${ui_sources} ${ui}/build.mjs ${ui}/node_modules/.package-lock.json ${CMAKE_CURRENT_LIST_DIR}/EmbedPages.cmake
  WORKING_DIRECTORY ${ui}
  COMMENT "Bundling the pages")
