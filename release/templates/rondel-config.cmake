# Defines rondel::rondel, and rondel::runtime, which only loads and runs saved programs.

function(_rondel_import target folder)
  if(TARGET ${target})
    return()
  endif()
  get_filename_component(prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(${target} SHARED IMPORTED)
  set_target_properties(${target} PROPERTIES
    IMPORTED_LOCATION "${prefix}/${folder}/librondel.so"
    IMPORTED_SONAME librondel.so
    INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include")
endfunction()

_rondel_import(rondel::rondel lib)
_rondel_import(rondel::runtime lib/rondel-runtime)
