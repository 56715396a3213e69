# Each C file here is a fuzz target. In every build it is also a test, which replays two sets of
# inputs: corpus/NAME.tar.xz, a minimal set with all the coverage that fuzzing has reached; and
# findings/NAME, the inputs that have exposed faults.
add_library(fuzz_support OBJECT support/closed.c support/pages.c)
target_include_directories(fuzz_support PUBLIC support)
target_compile_definitions(fuzz_support PUBLIC FUZZ_SOURCE="${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(fuzz_support PUBLIC support)
if(KPROF_FUZZ)
  target_link_options(fuzz_support INTERFACE -fsanitize=fuzzer)
else()
  add_library(fuzz_replay STATIC support/replay.c)
  target_include_directories(fuzz_replay PRIVATE support)
  target_link_libraries(fuzz_replay PRIVATE support)
  target_link_libraries(fuzz_support INTERFACE fuzz_replay)
endif()

link_mocks(fuzz_support INTERFACE support/closed.c)
link_mocks(fuzz_support INTERFACE support/pages.c)

file(GLOB TARGETS CONFIGURE_DEPENDS *.c)
foreach(source ${TARGETS})
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE fuzz_support)
  link_mocks(fuzz_${name} PRIVATE ${source})

  set(archive ${CMAKE_CURRENT_SOURCE_DIR}/corpus/${name}.tar.xz)
  set(corpus ${CMAKE_CURRENT_BINARY_DIR}/corpus/${name})
  file(REMOVE_RECURSE ${corpus})
  file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${corpus})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${archive})
  file(GLOB findings CONFIGURE_DEPENDS findings/${name})
  add_test(NAME unit/fuzz/${name}
    COMMAND fuzz_${name} $<$<BOOL:${KPROF_FUZZ}>:-runs=0> ${corpus} ${findings} COMMAND_EXPAND_LISTS)
  set_tests_properties(unit/fuzz/${name} PROPERTIES LABELS unit)
endforeach()
