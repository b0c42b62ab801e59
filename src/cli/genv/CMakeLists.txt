gpuyard_part(genv USES cli)

foreach(shell sh bash zsh fish)
  file(READ hooks/hook.${shell} hook_${shell})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS hooks/hook.${shell})
endforeach()
configure_file(hooks/hook_scripts.h.in hook_scripts.h @ONLY)
target_include_directories(genv PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
