// What every kernel's source starts with. The kernels are OpenCL C 1.2, in a subset that the first
// branch also makes valid CUDA C++, so that NVRTC can report their registers without a card.
#ifdef __CUDACC__
typedef unsigned int uint;
#define KERNEL(n_items) extern "C" __global__ __launch_bounds__(n_items, 2) void
#define FUNCTION __device__ __forceinline__
#define SHARED __shared__
#define __global
#define __local
#define restrict __restrict__
#define get_local_id(axis) threadIdx.x
#define get_group_id(axis) blockIdx.x
#define get_global_id(axis) (blockIdx.x * blockDim.x + threadIdx.x)
#define barrier(fence) __syncthreads()
#define atomic_or atomicOr
#define mul_hi __umulhi
#define as_float __uint_as_float
#define native_exp __expf
#define cospi cospif
#define sinpi sinpif
#else
#define KERNEL(n_items) __kernel __attribute__((reqd_work_group_size(n_items, 1, 1))) void
#define FUNCTION static inline
#define SHARED __local
#endif

// Only a kernel's own arguments use this: Oclgrind cannot inline a function that has `restrict`.
#define READ(type) __global const type* restrict
#define WRITTEN(type) __global type*
#define UNROLL _Pragma("unroll")

// The random word of Philox 2x32-10 (Salmon et al. 2011) for a key and a counter in two halves.
FUNCTION uint philox(uint key, uint left, uint right) {
  UNROLL for (uint round = 0; round < 10; ++round) {
    const uint high = mul_hi(left, 0xD256D193u), low = left * 0xD256D193u;
    left = high ^ (key + round * 0x9E3779B9u) ^ right;
    right = low;
  }
  return left;
}

// Strictly between 0 and 1, from the word's highest 23 bits.
FUNCTION float uniform(uint word) { return as_float(0x3F800000u | word >> 9) - 0.99999994f; }
