cmake_minimum_required(VERSION 3.20)
project(konrul LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

# KONRUL_LLVM in the environment picks a version. Otherwise the first that has Polly is used.
set(versions 19 22)
if(NOT "$ENV{KONRUL_LLVM}" STREQUAL "")
  set(versions $ENV{KONRUL_LLVM})
endif()
foreach(version IN LISTS versions)
  find_program(llvm_config_${version} llvm-config-${version} NO_CACHE)
  if(llvm_config_${version})
    execute_process(COMMAND ${llvm_config_${version}} --prefix
                    OUTPUT_VARIABLE prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
    if(EXISTS ${prefix}/include/polly/ScopInfo.h AND EXISTS ${prefix}/lib/cmake/llvm)
      set(LLVM_DIR ${prefix}/lib/cmake/llvm CACHE PATH "" FORCE)
      break()
    endif()
  endif()
endforeach()
find_package(LLVM CONFIG QUIET)
if(NOT LLVM_FOUND OR NOT LLVM_VERSION_MAJOR IN_LIST versions)
  list(JOIN versions " or " wanted)
  list(GET versions 0 first)
  message(FATAL_ERROR "KONRUL needs LLVM ${wanted} with Polly: "
                      "apt-get install clang-${first} llvm-${first}-dev libpolly-${first}-dev")
endif()

add_library(analysis OBJECT
  konrul_pass/Canonicalize.cpp
  konrul_pass/DebugInfo.cpp
  konrul_pass/Extract.cpp
  konrul_pass/Features.cpp
  konrul_pass/Linking.cpp
  konrul_pass/Listing.cpp
  konrul_pass/Subscripts.cpp
  konrul_pass/Terms.cpp
  konrul_pass/Vectors.cpp)
target_include_directories(analysis PUBLIC konrul_pass)
target_include_directories(analysis SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS}
  ${LLVM_INSTALL_PREFIX}/include ${LLVM_INSTALL_PREFIX}/include/polly)
target_compile_options(analysis PUBLIC -Wall $<$<NOT:$<BOOL:${LLVM_ENABLE_RTTI}>>:-fno-rtti>)
# The shared libLLVM holds Polly and isl. Their static libraries would register options twice.
target_link_libraries(analysis PUBLIC LLVM)

add_library(KonrulPlugin MODULE
  konrul_pass/Candidates.cpp
  konrul_pass/Plugin.cpp
  konrul_pass/Saving.cpp)
target_link_libraries(KonrulPlugin PRIVATE analysis)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_native NO_EXTRAS csrc/bindings.cpp)
target_link_libraries(_native PRIVATE analysis)
target_compile_options(_native PRIVATE -frtti)
target_compile_definitions(_native PRIVATE KONRUL_LLVM_TOOLS="${LLVM_TOOLS_BINARY_DIR}")

set_target_properties(KonrulPlugin _native PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS KonrulPlugin _native DESTINATION konrul)
