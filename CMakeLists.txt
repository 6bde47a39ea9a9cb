cmake_minimum_required(VERSION 3.20)
project(shoal LANGUAGES CXX)

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  set(all_isas baseline avx2 avx512)
else()
  set(all_isas baseline)
endif()
set(SHOAL_ISAS "" CACHE STRING "Instruction sets to build, from ${all_isas}; empty for all")
option(SHOAL_WERROR "Treat warnings as errors" OFF)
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

add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=fast -fno-math-errno)
if(SHOAL_WERROR)
  add_compile_options(-Werror)
endif()
if(SHOAL_SANITIZE)
  add_compile_options(-O1 -g1 -UNDEBUG -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined
                      -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()
if(SHOAL_EMULATE_AVX512)
  add_compile_options(-DSHOAL_EMULATE_AVX512 -Wno-psabi)
endif()

# cpp/bindings/cpu.cc tests for exactly these features.
set(baseline_flags "")
set(avx2_flags -mavx2 -mfma -mbmi -mbmi2 -mpopcnt)
set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # g++ 12 warns about its own AVX-512 header.
  list(APPEND avx512_flags -Wno-maybe-uninitialized -Wno-uninitialized)
endif()

string(REPLACE "," ";" isas "${SHOAL_ISAS}")
if(NOT isas)
  set(isas ${all_isas})
endif()

# Each instruction set gets its own library and its own Python module. Linked into one binary, their
# copies of Eigen's inline functions would be merged, and the baseline would run AVX instructions.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS cpp/shoal/*.cc)
foreach(isa IN LISTS isas)
  if(NOT isa IN_LIST all_isas)
    message(FATAL_ERROR "SHOAL_ISAS holds ${isa}, but must be chosen from ${all_isas}")
  endif()
  add_library(shoal_${isa} STATIC ${core_sources})
  target_include_directories(shoal_${isa} PUBLIC cpp)
  target_compile_definitions(shoal_${isa} PUBLIC EIGEN_MPL2_ONLY)
  target_compile_options(shoal_${isa} PUBLIC ${${isa}_flags})
  target_precompile_headers(shoal_${isa} PRIVATE cpp/shoal/parallel.h cpp/shoal/simd.h)
  target_link_libraries(shoal_${isa} PUBLIC Eigen3::Eigen Threads::Threads)

  if(SKBUILD)
    pybind11_add_module(_core_${isa} NO_EXTRAS cpp/bindings/module.cc cpp/bindings/additive.cc
                        cpp/bindings/boltzmann.cc cpp/bindings/ensemble.cc
                        cpp/bindings/fourier.cc cpp/bindings/ising.cc cpp/bindings/signals.cc)
    target_compile_definitions(_core_${isa} PRIVATE SHOAL_MODULE=_core_${isa})
    # Bindings do no arithmetic, and most of their compile time goes on pybind11's headers.
    target_compile_options(_core_${isa} PRIVATE -O1)
    set_target_properties(_core_${isa} PROPERTIES UNITY_BUILD ON)
    target_link_libraries(_core_${isa} PRIVATE shoal_${isa})
    install(TARGETS _core_${isa} DESTINATION shoal)
  else()
    foreach(name boltzmann fourier)
      add_executable(${name}_${isa} bench/${name}.cc)
      target_link_libraries(${name}_${isa} PRIVATE shoal_${isa})
    endforeach()
  endif()
endforeach()

if(SKBUILD)
  python_add_library(_cpu MODULE WITH_SOABI cpp/bindings/cpu.cc)
  install(TARGETS _cpu DESTINATION shoal)
endif()
