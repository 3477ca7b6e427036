# The installed tree. Its parts find each other by relative paths, so it can be moved.
install(TARGETS pyweft RUNTIME DESTINATION bin)

# A wheel keeps a library there, which DT_RPATH, unlike DT_RUNPATH, puts before LD_LIBRARY_PATH.
# The build has that path too: CMake would keep room for it with empty entries, and to the dynamic
# linker those mean the working directory.
set_target_properties(pyweft PROPERTIES INSTALL_RPATH "$ORIGIN/../lib/pyweft"
                      BUILD_WITH_INSTALL_RPATH ON)
if(NOT CMAKE_SYSROOT) # libraries in unusual places stay where the build found them
  set_target_properties(pyweft PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
target_link_options(pyweft PRIVATE LINKER:--disable-new-dtags)

install(FILES LICENSE README.md DESTINATION share/doc/pyweft)
install(DIRECTORY docs DESTINATION share/doc/pyweft)

if(PYWEFT_BUNDLE) # see cmake/wheel.cmake
  install(DIRECTORY ${PYWEFT_BUNDLE}/ DESTINATION .)
endif()

if((NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR) AND NOT PYWEFT_SANITIZE)
  set(GENERATED ${PROJECT_BINARY_DIR}/generated)
  add_custom_command(
    TARGET pyweft POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${GENERATED}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${GENERATED}
    COMMAND pyweft generate man -o generated/man1 # to the emulator, / is the sysroot
    COMMAND pyweft generate bash > ${GENERATED}/pyweft
    COMMAND pyweft generate zsh > ${GENERATED}/_pyweft
    COMMAND pyweft generate fish > ${GENERATED}/pyweft.fish)
  install(DIRECTORY ${GENERATED}/man1 DESTINATION share/man)
  install(FILES ${GENERATED}/pyweft DESTINATION share/bash-completion/completions)
  install(FILES ${GENERATED}/_pyweft DESTINATION share/zsh/site-functions)
  install(FILES ${GENERATED}/pyweft.fish DESTINATION share/fish/vendor_completions.d)
endif()
