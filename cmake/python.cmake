# The Python glue goes beside the libraries, where the launcher finds it.
file(GLOB_RECURSE python_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     ${PROJECT_SOURCE_DIR}/python/*.py)
foreach(source IN LISTS python_sources)
  set(copy ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${source})
  add_custom_command(OUTPUT ${copy} DEPENDS ${source} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -E copy ${PROJECT_SOURCE_DIR}/${source} ${copy})
  list(APPEND python_copies ${copy})
endforeach()
add_custom_target(python-glue DEPENDS ${python_copies})
add_dependencies(warpsan python-glue)
