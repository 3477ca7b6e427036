# A toolchain file for the wheels of `make package`: Debian's gcc, against the old glibc and the
# static libraries of packaging/make-sysroot. WHEEL_MACHINE is x86_64 or aarch64.
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES WHEEL_MACHINE)
set(TRIPLET ${WHEEL_MACHINE}-linux-gnu)
set(CMAKE_C_COMPILER ${TRIPLET}-gcc)

execute_process(COMMAND ${CMAKE_CURRENT_LIST_DIR}/../packaging/make-sysroot ${WHEEL_MACHINE}
  OUTPUT_VARIABLE CMAKE_SYSROOT OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE FETCH_STATUS)
if(NOT FETCH_STATUS EQUAL 0)
  message(FATAL_ERROR "Cannot put together the libraries for a wheel; see the message above")
endif()
set(PYWEFT_BUNDLE ${CMAKE_SYSROOT}/bundle)

if(NOT WHEEL_MACHINE STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  set(CMAKE_SYSTEM_NAME Linux)
  set(CMAKE_SYSTEM_PROCESSOR ${WHEEL_MACHINE})
  # The command writes its own manual pages.
  set(CMAKE_CROSSCOMPILING_EMULATOR qemu-${WHEEL_MACHINE} -L ${CMAKE_SYSROOT})
endif()

# Debian's cross compilers look at their own glibc before the sysroot's, unless told otherwise.
set(CMAKE_C_FLAGS_INIT "-nostdinc -iwithprefix include -idirafter ${CMAKE_SYSROOT}/usr/include")
string(APPEND CMAKE_C_FLAGS_INIT " -include ${CMAKE_CURRENT_LIST_DIR}/../packaging/old_glibc.h")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT
      "-B${CMAKE_SYSROOT}/usr/lib64 -Wl,-rpath-link,${CMAKE_SYSROOT}/lib64")
endforeach()

set(CMAKE_LIBRARY_PATH /usr/lib/${TRIPLET})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${CMAKE_SYSROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${CMAKE_SYSROOT}/usr/lib/${TRIPLET}/pkgconfig)
