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

# docs/writing-a-kernel.md gives the reason for each of the flags that keep arithmetic exact.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
             include/shmvec/exact.flags instruction_sets.json)
file(READ include/shmvec/exact.flags exact_flags)
separate_arguments(exact_flags UNIX_COMMAND "${exact_flags}")
add_compile_options(${exact_flags} -Wall -Wextra)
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

# Wider instructions do nothing for these, so all the libraries share one build of them.
file(GLOB narrow_sources CONFIGURE_DEPENDS envs/minigrid/levels/*.c envs/mujoco/*.c)
list(REMOVE_ITEM kernel_sources ${narrow_sources})
add_library(narrow_kernels OBJECT ${narrow_sources})
set_target_properties(narrow_kernels PROPERTIES POSITION_INDEPENDENT_CODE ON)

# A set that "widens" another shares its objects, but for those that draw, which gain by AVX-512's
# registers. It adds a second build of the wide sources: see numerics/wide_names.h. AVX-512 asks for
# VBMI only to leave out the first processors that had it, whose clocks drop on wide arithmetic.
file(GLOB drawing_sources envs/box2d/car_racing/band.c envs/box2d/car_racing/shrink.c
     raster/smoothscale.c)
list(REMOVE_ITEM kernel_sources ${drawing_sources})
set(wide_sources
    envs/classic_control/acrobot.c
    envs/classic_control/mountain_car_continuous.c envs/classic_control/pendulum.c
    numerics/bundles.c numerics/exact_arithmetic.c numerics/exact_trig.c numerics/sincos_f32.c
    physics/island.c physics/position.c physics/velocity.c physics/velocity_batch.c)

# Builds the kernels for one entry of instruction_sets.json, and tells runtime/cpu.c of it.
function(add_kernels entry)
  string(JSON name GET "${entry}" name)
  string(JSON widened ERROR_VARIABLE stands_alone GET "${entry}" widens)
  add_library(kernels_${name} MODULE ${drawing_sources})
  if(stands_alone)
    add_library(objects_${name} OBJECT ${kernel_sources})
  else()
    add_library(objects_${name} OBJECT ${wide_sources})
    target_compile_options(objects_${name} PRIVATE -include numerics/wide_names.h)
    target_compile_options(objects_${name} PRIVATE -mprefer-vector-width=256)
    target_compile_options(kernels_${name} PRIVATE -mprefer-vector-width=256)
    target_link_libraries(kernels_${name} PRIVATE objects_${widened})
  endif()
  set_target_properties(objects_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(kernels_${name} PRIVATE objects_${name} narrow_kernels m pthread
                        ${CMAKE_DL_LIBS})
  target_link_options(kernels_${name} PRIVATE -Wl,-z,now)
  install(TARGETS kernels_${name} DESTINATION shmvec/kernels)

  string(JSON features GET "${entry}" features)
  string(REGEX MATCHALL "[a-z0-9.]+" features "${features}")
  set(usable 1)
  foreach(feature IN LISTS features)
    target_compile_options(objects_${name} PRIVATE -m${feature})
    target_compile_options(kernels_${name} PRIVATE -m${feature})
    string(APPEND usable " && __builtin_cpu_supports(\"${feature}\")")
  endforeach()
  set(cpu_checks "${cpu_checks}INSTRUCTION_SET(\"${name}\", ${usable})\n" PARENT_SCOPE)
endfunction()

# The file lists them from the slowest to the fastest.
file(READ instruction_sets.json instruction_sets)
string(JSON count LENGTH "${instruction_sets}")
math(EXPR last "${count} - 1")
foreach(index RANGE ${last})
  string(JSON entry GET "${instruction_sets}" ${index})
  string(JSON processor GET "${entry}" processor)
  if(CMAKE_SYSTEM_PROCESSOR MATCHES "${processor}")
    add_kernels("${entry}")
  endif()
endforeach()
file(CONFIGURE OUTPUT instruction_sets.inc CONTENT "${cpu_checks}")
install(DIRECTORY include DESTINATION shmvec)

# The runtime is one library, so that both extension modules share its code and its state.
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.c)
add_library(runtime SHARED ${runtime_sources} raster/painter.c raster/aalines.c)
set_target_properties(runtime PROPERTIES OUTPUT_NAME shmvec_runtime C_VISIBILITY_PRESET default)
target_compile_options(runtime PRIVATE -fno-semantic-interposition)
target_link_options(runtime PRIVATE -Wl,-z,now -Wl,-Bsymbolic)
target_include_directories(runtime PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(runtime PUBLIC m rt pthread)

# The extension modules, each of which serves every Python from 3.10 on.
if(NOT CMAKE_CROSSCOMPILING OR SKBUILD)
  set(CMAKE_INSTALL_RPATH $ORIGIN)
  find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.SABIModule)
  file(GLOB headers CONFIGURE_DEPENDS runtime/*.h include/shmvec/*.h raster/rules.h)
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
  file(GLOB quick_sources CONFIGURE_DEPENDS binding/*.c)
  Python_add_library(_quick MODULE USE_SABI 3.10 WITH_SOABI ${quick_sources})
  target_link_libraries(_quick PRIVATE runtime)
  target_include_directories(_quick SYSTEM PRIVATE ${numpy_headers})
  install(TARGETS runtime _binding _quick DESTINATION shmvec)
endif()
