cmake_minimum_required(VERSION 3.26)
project(shmvec LANGUAGES C)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
  message(FATAL_ERROR "shmvec needs Linux (for futexes and memfd), and this is ${CMAKE_SYSTEM_NAME}.")
endif()

# Leases are reference counts, which only the GIL keeps exact.
if(NOT CMAKE_CROSSCOMPILING OR SKBUILD)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
  execute_process(COMMAND ${Python_EXECUTABLE} -c
                          "import sysconfig; print(sysconfig.get_config_var('Py_GIL_DISABLED'))"
                  OUTPUT_VARIABLE free_threaded OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  if(free_threaded STREQUAL "1")
    message(FATAL_ERROR "shmvec does not support free-threaded Python: use a build with the GIL.")
  endif()
endif()

option(SHMVEC_WERROR "Treat warnings as errors" OFF)
set(SHMVEC_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)

# Exactness: no fused multiply-add unless written out, and no folding of pow(x, 2) into x * x.
add_compile_options(-ffp-contract=off -fno-fast-math -fno-math-errno -fno-builtin-pow
                    -fno-builtin-powf -Wall -Wextra)
if(SHMVEC_WERROR)
  add_compile_options(-Werror)
endif()
if(SHMVEC_SANITIZE)
  add_compile_options(-fsanitize=${SHMVEC_SANITIZE} -fno-sanitize-recover=all -g)
  add_link_options(-fsanitize=${SHMVEC_SANITIZE})
endif()
include_directories(. include)

# The built-in kernels: one library per instruction set, loaded just as a user's kernel is.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS envs/*.c numerics/*.c physics/*.c raster/*.c)
foreach(source IN LISTS kernel_sources)
  get_filename_component(stem ${source} NAME_WE)
  set_source_files_properties(${source} PROPERTIES
                              COMPILE_DEFINITIONS SHMVEC_KERNEL_SYMBOL=shmvec_export_${stem})
endforeach()

# GCC would load what a hinge's two solvers share before it picks one, and run out of registers.
set_source_files_properties(physics/velocity.c PROPERTIES
                            COMPILE_OPTIONS $<$<C_COMPILER_ID:GNU>:-fno-code-hoisting>)

function(add_kernels isa)
  add_library(kernels_${isa} MODULE ${kernel_sources})
  # GCC 12's straight-line vectorizer drops the rounding from (double)(float)x.
  target_compile_options(kernels_${isa} PRIVATE ${ARGN}
                         $<$<C_COMPILER_ID:GNU>:-fno-tree-slp-vectorize>)
  target_link_libraries(kernels_${isa} PRIVATE m)
  target_link_options(kernels_${isa} PRIVATE -Wl,-z,now)
  install(TARGETS kernels_${isa} DESTINATION shmvec/kernels)
endfunction()

add_kernels(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_kernels(avx2 -mavx2 -mfma -mbmi2)
endif()
install(DIRECTORY include DESTINATION shmvec)

# The runtime and its cffi binding: one extension module for every Python from 3.10 on.
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.c)
add_library(runtime STATIC ${runtime_sources} raster/painter.c raster/aalines.c)
set_target_properties(runtime PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(runtime PUBLIC m rt pthread)

if(NOT CMAKE_CROSSCOMPILING OR SKBUILD)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.SABIModule)
  file(GLOB headers CONFIGURE_DEPENDS runtime/*.h include/shmvec/*.h)
  add_custom_command(
    OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/binding.c
    COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/binding/generate.py binding.c
    COMMAND ${CMAKE_COMMAND} -E touch binding.c
    DEPENDS binding/generate.py ${headers})
  Python_add_library(_binding MODULE USE_SABI 3.10 WITH_SOABI ${CMAKE_CURRENT_BINARY_DIR}/binding.c)
  target_link_libraries(_binding PRIVATE runtime)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import numpy; print(numpy.get_include())"
                  OUTPUT_VARIABLE numpy_headers OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  Python_add_library(_quick MODULE USE_SABI 3.10 WITH_SOABI binding/quick.c binding/kernel_step.c
                     binding/python_step.c binding/turnstile.c)
  target_include_directories(_quick SYSTEM PRIVATE ${numpy_headers})
  install(TARGETS _binding _quick DESTINATION shmvec)
endif()
