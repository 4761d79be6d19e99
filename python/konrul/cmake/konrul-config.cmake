# konrul_lift(<target> [KEEP_ORDER] [CHECK] [BLAS <library>]
#             [EXCLUDE <function>...] [EXCLUDE_FILES <file>...])
#
# Compiles the target's C sources through `konrul cc`, whose options these are.

# This file is in <prefix>/lib/python3.N/site-packages/konrul/cmake.
find_program(KONRUL_EXECUTABLE konrul HINTS "${CMAKE_CURRENT_LIST_DIR}/../../../../../bin" REQUIRED)

function(konrul_lift target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "KEEP_ORDER;CHECK" "BLAS" "EXCLUDE;EXCLUDE_FILES")
  if(DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "konrul_lift: unknown arguments: ${arg_UNPARSED_ARGUMENTS}")
  endif()
  if(NOT CMAKE_GENERATOR MATCHES "Makefiles|Ninja")
    message(FATAL_ERROR "konrul_lift needs a Makefile or Ninja generator")
  endif()
  list(TRANSFORM arg_EXCLUDE PREPEND "--exclude=")
  list(TRANSFORM arg_EXCLUDE_FILES PREPEND "--exclude-file=")
  list(TRANSFORM arg_BLAS PREPEND "--blas=")
  set(launcher "${KONRUL_EXECUTABLE}" cc ${arg_EXCLUDE} ${arg_EXCLUDE_FILES} ${arg_BLAS})
  if(arg_KEEP_ORDER)
    list(APPEND launcher --keep-order)
  endif()
  if(arg_CHECK)
    list(APPEND launcher --check)
  endif()
  get_property(earlier TARGET ${target} PROPERTY C_COMPILER_LAUNCHER)
  set_property(TARGET ${target} PROPERTY C_COMPILER_LAUNCHER ${launcher} ${earlier})
endfunction()
