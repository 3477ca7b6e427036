# ThreadSanitizer excludes the other sanitizers, so only the files that touch the rings are built
# anew with it. They take the place of their namesakes in the library.
include(CheckCSourceCompiles)
set(CMAKE_REQUIRED_FLAGS -fsanitize=thread)
check_c_source_compiles("int main(void) { return 0; }" HAS_THREAD_SANITIZER)
if(PYWEFT_SANITIZE OR CMAKE_CROSSCOMPILING OR NOT HAS_THREAD_SANITIZER)
  return()
endif()

set(RING_SOURCES agent/ring.c inject/channel.c inject/shared_file.c trace/drain.c trace/session.c trace/state.c trace/threads.c)
list(TRANSFORM RING_SOURCES PREPEND ${PROJECT_SOURCE_DIR}/src/)
add_executable(test_ring_races rings.c ${RING_SOURCES})
target_compile_options(test_ring_races PRIVATE -fsanitize=thread)
target_link_options(test_ring_races PRIVATE -fsanitize=thread)
target_link_libraries(test_ring_races PRIVATE pyweft_core PkgConfig::CMOCKA)
add_test(NAME test_ring_races COMMAND test_ring_races)
