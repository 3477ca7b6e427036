# The fuzz targets, with the commands' own objects. fuzz.h says how to add one.
file(GLOB TARGET_SOURCES CONFIGURE_DEPENDS fuzz_*.c)
add_library(fuzz_targets OBJECT ${TARGET_SOURCES} targets.c random_capture.c tiny_elf.c)
target_link_libraries(fuzz_targets PUBLIC pyweft_core)
set(COMMAND_OBJECTS "$<FILTER:$<TARGET_OBJECTS:pyweft>,EXCLUDE,/main\\.c\\.o$>")

if(CMAKE_C_FLAGS MATCHES "-fsanitize=fuzzer-no-link") # the build of `make fuzz`
  add_executable(pyweft-fuzz libfuzzer.c ${COMMAND_OBJECTS})
  target_link_libraries(pyweft-fuzz PRIVATE fuzz_targets pyweft_core)
  target_link_options(pyweft-fuzz PRIVATE -fsanitize=fuzzer)
  target_compile_options(pyweft-agent PRIVATE -fno-sanitize=fuzzer-no-link)
  target_compile_options(pyweft-sampler PRIVATE -fno-sanitize=fuzzer-no-link)
  return()
endif()

add_executable(test_fuzz seeded.c ${COMMAND_OBJECTS})
target_link_libraries(test_fuzz PRIVATE fuzz_targets pyweft_core)
add_dependencies(test_fuzz pyweft)
file(READ targets.c TABLE)
string(REGEX MATCHALL "&[a-z_]+_target" ROWS "${TABLE}")
foreach(row ${ROWS})
  string(REGEX REPLACE "&(.*)_target" "\\1" name ${row})
  add_test(NAME test_fuzz_${name} COMMAND test_fuzz ${name} ${CMAKE_CURRENT_SOURCE_DIR}/findings)
endforeach()

add_executable(test_properties properties.c random_capture.c)
target_link_libraries(test_properties PRIVATE pyweft_core PkgConfig::CMOCKA)
add_test(NAME test_properties COMMAND test_properties)
