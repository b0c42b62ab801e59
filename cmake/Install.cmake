# The build folder has the installed layout, so that the program finds its hooks and its simulator in either.
foreach(hook prolog epilog task-epilog)
  configure_file(deploy/slurm/hook libexec/gpuyard/${hook} COPYONLY)
endforeach()
file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/libexec/gpuyard/shims)
file(CREATE_LINK ../../../bin/gpuyard ${CMAKE_BINARY_DIR}/libexec/gpuyard/shims/nvidia-smi SYMBOLIC)
foreach(engine docker podman)
  file(MAKE_DIRECTORY ${CMAKE_BINARY_DIR}/libexec/gpuyard/shims/for-${engine})
  file(CREATE_LINK ../../../../bin/gpuyard ${CMAKE_BINARY_DIR}/libexec/gpuyard/shims/for-${engine}/${engine} SYMBOLIC)
endforeach()
configure_file(src/cli/demo-story.sh libexec/gpuyard/demo-story COPYONLY)

install(TARGETS gpuyard gpuyard-workload RUNTIME DESTINATION bin)
install(TARGETS simulated_driver LIBRARY DESTINATION lib/gpuyard)
install(TARGETS simulated_smi RUNTIME DESTINATION lib/gpuyard)
install(DIRECTORY ${CMAKE_BINARY_DIR}/libexec/gpuyard DESTINATION libexec USE_SOURCE_PERMISSIONS)
install(DIRECTORY deploy/login deploy/nginx deploy/notify DESTINATION share/gpuyard USE_SOURCE_PERMISSIONS)

# Only now is `--prefix` known.
foreach(unit gpuyard.service gpuyard-view.service)
  install(CODE "configure_file(\"${CMAKE_SOURCE_DIR}/deploy/systemd/${unit}.in\" \"${CMAKE_BINARY_DIR}/${unit}\" @ONLY)")
  install(FILES ${CMAKE_BINARY_DIR}/${unit} DESTINATION lib/systemd/system)
endforeach()

# A Genv or nvitop-exporter that is installed there is left alone.
install(CODE [[
  foreach(name genv genv-docker nvitop-exporter)
    set(link "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/bin/${name}")
    if(NOT EXISTS "${link}")
      file(CREATE_LINK gpuyard "${link}" SYMBOLIC)
    elseif(NOT IS_SYMLINK "${link}")
      message(STATUS "Left as it is: ${link}")
    endif()
  endforeach()
]])
