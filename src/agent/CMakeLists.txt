# The libraries that pyweft loads into its targets. They stand on libc alone.
enable_language(ASM)

# It runs in programs that have no sanitizer's run-time library.
foreach(property COMPILE_OPTIONS LINK_OPTIONS)
  get_directory_property(options ${property})
  list(FILTER options EXCLUDE REGEX sanitize)
  set_directory_properties(PROPERTIES ${property} "${options}")
endforeach()

file(GLOB_RECURSE AGENT_SOURCES CONFIGURE_DEPENDS *.c *.S)
list(FILTER AGENT_SOURCES EXCLUDE REGEX "/agent/(lttng|sample|sample/[^/]+)/[^/]+$")
list(FILTER AGENT_SOURCES EXCLUDE REGEX "/arch/${OTHER_ARCH}[^/]*$")
add_library(pyweft-agent SHARED ${AGENT_SOURCES})
set_target_properties(pyweft-agent PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(pyweft-agent PRIVATE ${PROJECT_SOURCE_DIR}/src)

# Hooks run while vector registers hold arguments, so no loop may become a call of libc either.
target_compile_options(pyweft-agent PRIVATE
  $<$<COMPILE_LANGUAGE:C>:-mgeneral-regs-only -fno-builtin -fasynchronous-unwind-tables>)
target_link_options(pyweft-agent PRIVATE
  LINKER:-z,now LINKER:-z,nodelete LINKER:-z,noexecstack LINKER:-z,defs)
target_link_libraries(pyweft-agent PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

# The frame evaluator needs its tail calls in every kind of build, or deep recursions would overflow.
set_source_files_properties(python/evaluator.c PROPERTIES COMPILE_OPTIONS -O2)

install(TARGETS pyweft-agent LIBRARY DESTINATION lib/pyweft)

# The sampling agent. It is always optimised, since a new thread must get to its routine by a jump.
file(GLOB SAMPLER_SOURCES CONFIGURE_DEPENDS sample/*.c sample/allocations/*.c
     sample/arch/${CMAKE_SYSTEM_PROCESSOR}.c)
add_library(pyweft-sampler SHARED ${SAMPLER_SOURCES} exec.c handover.c sandbox.c)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_sources(pyweft-sampler PRIVATE arch/aarch64_vectors.S)
endif()
set_target_properties(pyweft-sampler PROPERTIES
  C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(pyweft-sampler PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(pyweft-sampler PRIVATE
  $<$<COMPILE_LANGUAGE:C>:-O2 -fno-builtin -fasynchronous-unwind-tables>)
target_link_options(pyweft-sampler PRIVATE
  LINKER:-z,now LINKER:-z,nodelete LINKER:-z,noexecstack LINKER:-z,defs LINKER:-Bsymbolic-functions
  LINKER:--hash-style=gnu)
target_link_libraries(pyweft-sampler PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
install(TARGETS pyweft-sampler LIBRARY DESTINATION lib/pyweft)

# The LTTng tracepoints, which the agent loads on demand, so that nothing else needs LTTng.
pkg_check_modules(LTTNG IMPORTED_TARGET lttng-ust>=2.13)
if(LTTNG_FOUND)
  add_library(pyweft-lttng MODULE lttng/provider.c)
  set_target_properties(pyweft-lttng PROPERTIES
    C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_include_directories(pyweft-lttng PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(pyweft-lttng PRIVATE PkgConfig::LTTNG Threads::Threads ${CMAKE_DL_LIBS})
  add_dependencies(pyweft-agent pyweft-lttng)
  install(TARGETS pyweft-lttng LIBRARY DESTINATION lib/pyweft)
endif()
