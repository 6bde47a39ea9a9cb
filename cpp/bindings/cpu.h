// Which kernels this processor can run. CMakeLists.txt asks too, to choose what to build.
#pragma once

// The features must match the compiler flags in CMakeLists.txt. The compiler's test also checks
// that the operating system saves the wide registers.
inline const char* best_instruction_set() {
#if defined(__x86_64__)
  if (!(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
        __builtin_cpu_supports("popcnt"))) {
    return "baseline";
  }
  const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return avx512 ? "avx512" : "avx2";
#else
  return "baseline";
#endif
}
