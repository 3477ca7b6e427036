# A toolchain file for Debian's cross compiler. `make cross` uses it, with arm64 libraries that
# scripts/fetch-sysroot unpacks.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)

execute_process(
  COMMAND ${CMAKE_CURRENT_LIST_DIR}/../scripts/fetch-sysroot arm64 libc6-dev libbpf-dev
          libdeflate-dev libdw-dev libelf-dev libiberty-dev liblzma-dev libncurses-dev libxxhash-dev
          libarchive-dev libbz2-dev libcurl4-openssl-dev nettle-dev
          libzstd-dev zlib1g-dev systemtap-sdt-dev libcmocka-dev
  OUTPUT_VARIABLE CMAKE_SYSROOT OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE FETCH_STATUS)
if(NOT FETCH_STATUS EQUAL 0)
  message(FATAL_ERROR "Cannot get Debian's arm64 libraries; check the system's apt sources")
endif()

set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR}
    ${CMAKE_SYSROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${CMAKE_SYSROOT}/usr/share/pkgconfig)
