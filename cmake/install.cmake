# The product is the command and the folder of libraries that it finds relative to itself, so an
# installed or unpacked tree can be moved anywhere.
add_custom_target(product DEPENDS warpsan warpsan-standalone)
get_directory_property(targets BUILDSYSTEM_TARGETS)
foreach(target IN LISTS targets)
  get_target_property(type ${target} TYPE)
  if(type MATCHES "^(SHARED|MODULE)_LIBRARY$")
    add_dependencies(product ${target})
  endif()
endforeach()

configure_file(docs/warpsan.1.in warpsan.1 @ONLY)

# A wheel holds the same tree, which pip unpacks into the environment's own bin/ and lib/.
if(SKBUILD)
  set(base ${SKBUILD_DATA_DIR}/)
  install(FILES python/pytest_warpsan.py DESTINATION .)
endif()
install(TARGETS warpsan DESTINATION ${base}bin)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} DESTINATION ${base}lib USE_SOURCE_PERMISSIONS
        PATTERN __pycache__ EXCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/warpsan.1 DESTINATION ${base}share/man/man1)
install(FILES LICENSE DESTINATION ${base}share/doc/warpsan)
install(DIRECTORY docs DESTINATION ${base}share/doc/warpsan PATTERN "*.in" EXCLUDE)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME warpsan-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
