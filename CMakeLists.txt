cmake_minimum_required(VERSION 3.18)
project(pyweft VERSION 0.1.0 LANGUAGES C)

option(PYWEFT_WERROR "Treat warnings as errors" OFF)
option(PYWEFT_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(PYWEFT_TESTS "Build the unit tests, which need cmocka" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g") # assertions stay on
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

set(PYWEFT_WARNINGS -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla)
if(PYWEFT_WERROR)
  list(APPEND PYWEFT_WARNINGS -Werror)
endif()
add_compile_options(${PYWEFT_WARNINGS} -Wmissing-prototypes)
add_compile_definitions(_GNU_SOURCE PYWEFT_VERSION="${PROJECT_VERSION}")
if(PYWEFT_SANITIZE)
  # Optimising instrumented code fully takes twice as long to compile.
  add_compile_options("SHELL:-fsanitize=address,undefined -fno-sanitize-recover=all -O1")
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libbpf>=1.0 libdeflate libdw libelf liblzma libxxhash
                  libzstd ncursesw zlib)
pkg_check_modules(CURL REQUIRED libcurl>=7.81) # only its header: the library is loaded on demand
find_library(IBERTY iberty REQUIRED)
# Static, for its ZIP reader alone: the shared library would load libxml2 and ICU at every start.
find_library(ARCHIVE NAMES libarchive.a archive REQUIRED)
find_library(NETTLE NAMES libnettle.a nettle REQUIRED)
find_library(BZIP2 NAMES libbz2.a bz2 REQUIRED)

# In an arch/ folder, the files of one architecture start with its name.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  set(OTHER_ARCH aarch64)
  set(BPF_TARGET -D__TARGET_ARCH_x86)
  find_library(ZYDIS Zydis REQUIRED)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  set(OTHER_ARCH x86_64)
  set(BPF_TARGET -D__TARGET_ARCH_arm64)
else()
  message(FATAL_ERROR "pyweft runs on x86-64 and AArch64, not on ${CMAKE_SYSTEM_PROCESSOR}")
endif()

# Everything below the command line, as one library that the unit tests link too.
file(GLOB_RECURSE CORE_SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER CORE_SOURCES EXCLUDE REGEX "/src/(bpf|cli|cli/[^/]+)/[^/]+$")
list(FILTER CORE_SOURCES EXCLUDE REGEX "/src/agent/([^/]+/)?([^/]+/)?[^/]+$")
# Only these depend on where pyweft runs. The rest read the files of any architecture.
list(FILTER CORE_SOURCES EXCLUDE REGEX
     "/src/(inject|ptrace|trace/native|unwind)/arch/${OTHER_ARCH}[^/]*$")
add_library(pyweft_core STATIC ${CORE_SOURCES})
target_include_directories(pyweft_core PUBLIC src PRIVATE ${CURL_INCLUDE_DIRS})
target_link_libraries(pyweft_core PUBLIC ${ARCHIVE} ${NETTLE} PkgConfig::LIBRARIES ${BZIP2}
                      ${IBERTY} ${ZYDIS} Threads::Threads m rt ${CMAKE_DL_LIBS})

# The BPF program, which sample/bpf/object.c embeds. Only clang compiles for the kernel.
# Blocks keep their order, because Linux 6.1's verifier refuses a loop whose end falls through
# to its start.
find_program(BPF_COMPILER NAMES clang REQUIRED)
set(BPF_OBJECT ${CMAKE_CURRENT_BINARY_DIR}/sampler.bpf.o)
set(BPF_INCLUDES src ${LIBRARIES_INCLUDE_DIRS}
                 ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
list(TRANSFORM BPF_INCLUDES PREPEND -I)
file(GLOB_RECURSE BPF_SOURCES CONFIGURE_DEPENDS src/abi/*.h src/bpf/*)
add_custom_command(
  OUTPUT ${BPF_OBJECT}
  COMMAND ${BPF_COMPILER} -target bpf -mcpu=v3 -std=gnu17 -ffreestanding -O2 -g ${PYWEFT_WARNINGS}
          ${BPF_TARGET} --sysroot=${CMAKE_SYSROOT}/ ${BPF_INCLUDES}
          -mllvm -disable-block-placement
          -c src/bpf/sampler.bpf.c -o ${BPF_OBJECT}
  DEPENDS ${BPF_SOURCES}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  COMMENT "Building the BPF program"
  VERBATIM)
target_sources(pyweft_core PRIVATE ${BPF_OBJECT})
set_source_files_properties(${BPF_OBJECT} PROPERTIES HEADER_FILE_ONLY ON)
set_source_files_properties(src/sample/bpf/object.c PROPERTIES
  OBJECT_DEPENDS ${BPF_OBJECT} COMPILE_DEFINITIONS BPF_OBJECT_PATH="${BPF_OBJECT}")

# Tells the build what a source file takes in with EMBED_TEXT. Paths are relative to src/.
function(embed_files source)
  list(TRANSFORM ARGN PREPEND "${PROJECT_SOURCE_DIR}/src/")
  set_source_files_properties(src/${source} PROPERTIES
    OBJECT_DEPENDS "${ARGN}"
    COMPILE_DEFINITIONS "PYWEFT_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}/src\"")
endfunction()
embed_files(export/formats/flamegraph.c export/formats/flamegraph.css export/formats/flamegraph.js)
embed_files(export/page/page.c export/page/browser/body.html export/page/browser/style.css
            export/page/browser/bundle.js)

file(GLOB_RECURSE CLI_SOURCES CONFIGURE_DEPENDS src/cli/*.c)
add_executable(pyweft ${CLI_SOURCES})
target_link_libraries(pyweft PRIVATE pyweft_core)

add_subdirectory(src/agent)
add_dependencies(pyweft pyweft-agent pyweft-sampler)

include(packaging/install.cmake)

if(PYWEFT_TESTS AND NOT CMAKE_CROSSCOMPILING) # they could not run
  enable_testing()
  add_subdirectory(tests/unit)
endif()
