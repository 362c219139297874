# Unit tests: tests/unit/LAYER_TOPIC_test.c is one program, linked with LAYER and what is below it.
find_library(CMOCKA_LIBRARY cmocka REQUIRED)
file(GLOB unit_tests CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/*_test.c)
file(GLOB support_sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/support/*.c)

add_custom_target(unit_tests)

# An archive, so that a test takes only the helpers that it calls and needs only their layers.
if(support_sources)
  add_library(test_support STATIC ${support_sources})
  target_include_directories(test_support PUBLIC tests/unit)
  target_include_directories(test_support SYSTEM PUBLIC ${CUDA_INCLUDE_DIR})
  target_compile_definitions(test_support PRIVATE TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
  set(support test_support)
endif()

function(add_unit_test name source layer)
  add_executable(${name} ${source})
  target_link_libraries(${name} ${support} ${layer} ${CMOCKA_LIBRARY})
  target_compile_definitions(${name} PRIVATE TESTS_DIR="${PROJECT_SOURCE_DIR}/tests")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endfunction()

foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  string(REGEX MATCH "^[a-z]+" layer ${name})
  if(layer STREQUAL "cpu")
    foreach(level IN LISTS WARPSAN_LEVELS)
      add_unit_test(${name}_${level} ${source} cpu_${level})
    endforeach()
  else()
    add_unit_test(${name} ${source} ${layer})
  endif()
endforeach()

# The launcher's end-to-end tests run this in place of a CUDA program.
add_executable(probe tests/e2e/programs/probe.c)
target_link_libraries(probe report)
target_compile_options(probe PRIVATE -g)
set_target_properties(probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
