# The .deb and the .rpm. They own none of the peers' names: their scripts link those that are free.
install(DIRECTORY ${GPUYARD_LICENCES}/ DESTINATION share/doc/gpuyard/licences)
install(FILES LICENSE DESTINATION share/doc/gpuyard RENAME copyright)

set(scripts ${PROJECT_SOURCE_DIR}/deploy/packaging)
set(CPACK_PACKAGE_CONTACT "The gpuyard authors")
set(CPACK_PACKAGE_VENDOR ${CPACK_PACKAGE_CONTACT})
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Shares a machine's GPUs, and tells how each job used them")
set(CPACK_PACKAGE_DESCRIPTION "Books GPUs whole or in fractions, watches its own and Slurm's jobs,\nand says why one was slow.")
set(CPACK_STRIP_FILES ON)
set(CPACK_SET_DESTDIR ON)
set(CPACK_INSTALL_PREFIX /usr)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.28)")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "curl, openssh-client")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${scripts}/postinst ${scripts}/prerm)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_PACKAGE_LICENSE MIT)
set(CPACK_RPM_PACKAGE_DESCRIPTION ${CPACK_PACKAGE_DESCRIPTION})
set(CPACK_PACKAGE_RELOCATABLE OFF)
# Found by itself, rpm would offer the simulator to other packages as NVIDIA's library.
set(CPACK_RPM_PACKAGE_AUTOREQPROV no)
set(CPACK_RPM_PACKAGE_REQUIRES "glibc >= 2.28")
set(CPACK_RPM_POST_INSTALL_SCRIPT_FILE ${scripts}/postinst)
set(CPACK_RPM_PRE_UNINSTALL_SCRIPT_FILE ${scripts}/prerm)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none\n%define __brp_compress %{nil}")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
    /usr/lib/systemd /usr/lib/systemd/system /usr/libexec /usr/share/man /usr/share/man/man1 /usr/share/bash-completion
    /usr/share/bash-completion/completions /usr/share/zsh /usr/share/zsh/site-functions /usr/share/fish
    /usr/share/fish/vendor_completions.d /usr/share/fish/vendor_conf.d)
set(CPACK_VERBATIM_VARIABLES ON)
include(CPack)
