cmake_minimum_required(VERSION 3.20)
project(shoal LANGUAGES CXX)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(all_isas baseline avx2 avx512)
else()
  set(all_isas baseline)
endif()
set(SHOAL_ISAS "" CACHE STRING
  "Instruction sets to build, from ${all_isas}, or all; empty for the baseline and this machine's best")
option(SHOAL_WERROR "Turn on the warnings, and treat them as errors" OFF)
option(SHOAL_SANITIZE "Build with AddressSanitizer, UBSan and Eigen's assertions" OFF)
option(SHOAL_EMULATE_AVX512 "Use AVX-512's vector widths in portable code, for testing" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Ninja would start more compilers than there are cores, and each takes about a gigabyte.
cmake_host_system_information(RESULT n_cores QUERY NUMBER_OF_LOGICAL_CORES)
set(CMAKE_JOB_POOLS cores=${n_cores})
set(CMAKE_JOB_POOL_COMPILE cores)

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "from importlib.metadata import distribution as d; print(d('cmeel-eigen').locate_file('cmeel.prefix'))"
    OUTPUT_VARIABLE eigen_prefix OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  list(PREPEND CMAKE_PREFIX_PATH "${eigen_prefix}")
endif()
find_package(Eigen3 3.4 CONFIG REQUIRED)
find_package(Threads REQUIRED)

add_compile_options(-ffp-contract=fast -fno-math-errno)
if(SHOAL_WERROR)
  # Looking for these faults slows the compiler, so a user's install leaves them out.
  add_compile_options(-Wall -Wextra -Wshadow -Werror)
endif()
if(SHOAL_SANITIZE)
  # Only the kernels are instrumented. Eigen must then allocate alike with and without that.
  add_compile_options(-O1 -UNDEBUG -D_GLIBCXX_ASSERTIONS -DEIGEN_MALLOC_ALREADY_ALIGNED=0)
  set(kernel_flags -g1 -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(SHOAL_EMULATE_AVX512)
  add_compile_options(-DSHOAL_EMULATE_AVX512 -Wno-psabi)
endif()

# cpp/bindings/cpu.h tests for exactly these features.
set(baseline_flags "")
if("avx2" IN_LIST all_isas AND NOT SHOAL_SANITIZE)
  # Here it is only a fallback, and not worth the longer compilation.
  set(baseline_kernel_flags -O1)
endif()
set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 warns about its own AVX-512 header.
  list(APPEND avx512_flags -Wno-maybe-uninitialized -Wno-uninitialized)
  # It also takes the sources of a unity build for headers.
  add_compile_options(-Wno-subobject-linkage)
endif()

string(REPLACE "," ";" isas "${SHOAL_ISAS}")
if(isas STREQUAL "all" OR (NOT isas AND CMAKE_CROSSCOMPILING))
  set(isas ${all_isas})
elseif(NOT isas)
  file(WRITE "${CMAKE_BINARY_DIR}/probe.cc"
    "#include <cstdio>\n#include \"bindings/cpu.h\"\nint main() { std::printf(\"%s\", best_instruction_set()); }\n")
  try_run(probe_status probe_compiled "${CMAKE_BINARY_DIR}" "${CMAKE_BINARY_DIR}/probe.cc"
    CMAKE_FLAGS "-DINCLUDE_DIRECTORIES=${CMAKE_CURRENT_SOURCE_DIR}/cpp" RUN_OUTPUT_VARIABLE best)
  set(isas ${best} baseline)
  list(REMOVE_DUPLICATES isas)
endif()
message(STATUS "Building the kernels for ${isas}")

# Every part of a module must align and free Eigen's arrays alike, whatever its vectors' width.
add_library(shoal_headers INTERFACE)
target_include_directories(shoal_headers INTERFACE cpp)
target_compile_definitions(shoal_headers INTERFACE
  EIGEN_MPL2_ONLY EIGEN_MAX_ALIGN_BYTES=64 EIGEN_MAX_STATIC_ALIGN_BYTES=64)
target_link_libraries(shoal_headers INTERFACE Eigen3::Eigen Threads::Threads)

# Most of a file's compile time goes on the templates of Eigen and pybind11 that it shares with
# other files, so the sources of a library are compiled together, `batch` at a time.
function(add_objects name batch)
  add_library(${name} OBJECT ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE ${batch})
  target_link_libraries(${name} PUBLIC shoal_headers)
endfunction()

if(SKBUILD)
  # The bindings do no arithmetic, so one copy serves every instruction set.
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cc)
  list(FILTER binding_sources EXCLUDE REGEX "/cpu[.]cc$")
  add_objects(bindings 0 ${binding_sources})
  target_compile_definitions(bindings PRIVATE SHOAL_COMPILED_ONCE)
  target_compile_options(bindings PRIVATE -Og)
  target_link_libraries(bindings PRIVATE pybind11::module)
endif()

# These sources gain nothing from wider vectors, so they are compiled once too.
set(scalar_sources
  losses.cc parallel.cc boltzmann/machine.cc boltzmann/sparse/machine.cc
  annealing/colouring.cc annealing/recombine.cc mrf/spins/summing.cc)
list(TRANSFORM scalar_sources PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/cpp/shoal/")
add_objects(scalar 0 ${scalar_sources})
target_compile_definitions(scalar PRIVATE SHOAL_COMPILED_ONCE)
target_compile_options(scalar PRIVATE ${kernel_flags})

# Each instruction set gets its own Python module. Linked into one binary, their copies of Eigen's
# inline functions would be merged, and the baseline would run AVX instructions.
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS cpp/shoal/*.cc)
list(REMOVE_ITEM kernel_sources ${scalar_sources})
foreach(isa IN LISTS isas)
  if(NOT isa IN_LIST all_isas)
    message(FATAL_ERROR "SHOAL_ISAS holds ${isa}, but must be chosen from ${all_isas}")
  endif()
  add_objects(kernels_${isa} 8 ${kernel_sources})
  target_precompile_headers(kernels_${isa} PRIVATE cpp/shoal/parallel.h cpp/shoal/simd.h)
  target_compile_options(kernels_${isa} PRIVATE ${${isa}_flags} ${kernel_flags} ${${isa}_kernel_flags})
  # The linker keeps the first copy of an inline function, so the fastest copies come first.
  set(core $<TARGET_OBJECTS:kernels_${isa}> $<TARGET_OBJECTS:scalar>)

  if(SKBUILD)
    pybind11_add_module(_core_${isa} NO_EXTRAS ${core} $<TARGET_OBJECTS:bindings>)
    target_link_libraries(_core_${isa} PRIVATE shoal_headers)
    install(TARGETS _core_${isa} DESTINATION shoal)
  else()
    foreach(name boltzmann fourier)
      add_executable(${name}_${isa} bench/${name}.cc ${core})
      target_compile_options(${name}_${isa} PRIVATE ${${isa}_flags})
      target_link_libraries(${name}_${isa} PRIVATE shoal_headers)
    endforeach()
  endif()
endforeach()

if(SKBUILD)
  python_add_library(_cpu MODULE WITH_SOABI cpp/bindings/cpu.cc)
  target_include_directories(_cpu PRIVATE cpp)
  install(TARGETS _cpu DESTINATION shoal)
endif()
