// Vectors as wide as the instruction set that this file is compiled for.
//
// They are the compiler's own vector types, so that integer and float lanes mix freely and a tile
// of accumulators stays in registers. Every intrinsic of the project is in this file, each beside a
// portable form. SHOAL_EMULATE_AVX512 selects AVX-512's widths with the portable forms, so that its
// tile shapes can be tested on any processor.
#pragma once

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "shoal/buffer.h"

#if defined(SHOAL_COMPILED_ONCE)
#error \
    "This file is compiled once for all instruction sets, so it must not depend on their vectors."
#endif

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#define SHOAL_INLINE [[gnu::always_inline]] inline
#if defined(__SANITIZE_ADDRESS__)
#define SHOAL_UNROLL  // GCC refuses the annotation on a loop whose condition it has instrumented.
#else
#define SHOAL_UNROLL _Pragma("GCC unroll 16")
#endif

#if defined(SHOAL_EMULATE_AVX512)
#define SHOAL_NATIVE_BITS 0
#elif defined(__AVX512BW__) && defined(__AVX512DQ__)
#define SHOAL_NATIVE_BITS 512
#elif defined(__AVX2__)
#define SHOAL_NATIVE_BITS 256
#elif defined(__SSE2__)
#define SHOAL_NATIVE_BITS 128
#else
#define SHOAL_NATIVE_BITS 0
#endif

// SHOAL_NATIVE_BITS selects among x86's intrinsics, and SHOAL_NEON selects 64-bit ARM's.
#if defined(__aarch64__) && !defined(SHOAL_EMULATE_AVX512)
#define SHOAL_NEON 1
#else
#define SHOAL_NEON 0
#endif

namespace shoal::simd {

#if defined(SHOAL_EMULATE_AVX512) || SHOAL_NATIVE_BITS == 512
inline constexpr int kBytes = 64;
#elif SHOAL_NATIVE_BITS == 256
inline constexpr int kBytes = 32;
#else
inline constexpr int kBytes = 16;
#endif

// Whether `lookup` is a single instruction.
inline constexpr bool kHasLookup = SHOAL_NATIVE_BITS >= 256 || SHOAL_NEON;

template <class T>
inline constexpr int kLanes = kBytes / static_cast<int>(sizeof(T));

template <class T>
struct VectorOf {
  typedef T type __attribute__((vector_size(kBytes)));
  typedef T unaligned __attribute__((vector_size(kBytes), aligned(alignof(T))));
};
template <class T>
using Vec = typename VectorOf<T>::type;

// The unsigned integer as wide as the floating-point type T.
template <class T>
using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <class T>
SHOAL_INLINE Vec<T> load(const T* from) {
  return *reinterpret_cast<const typename VectorOf<T>::unaligned*>(from);
}

template <class T>
SHOAL_INLINE void store(T* to, Vec<T> value) {
  *reinterpret_cast<typename VectorOf<T>::unaligned*>(to) = value;
}

template <class T>
SHOAL_INLINE Vec<T> broadcast(T value) {
  return value - Vec<T>{};
}

// The same bits as lanes of type T.
template <class T, class V>
SHOAL_INLINE Vec<T> as(V value) {
  return (Vec<T>)value;
}

SHOAL_INLINE Vec<float> to_float(Vec<int32_t> value) {
  return __builtin_convertvector(value, Vec<float>);
}

template <class T>
SHOAL_INLINE Vec<T> abs(Vec<T> value) {
  return as<T>(as<Bits<T>>(value) & (~Bits<T>{0} >> 1));
}

// Bit i is set if lane i of a comparison's result is true.
SHOAL_INLINE uint32_t bitmask(Vec<int32_t> mask) {
#if SHOAL_NATIVE_BITS == 512
  return _mm512_movepi32_mask((__m512i)mask);
#elif SHOAL_NATIVE_BITS == 256
  return static_cast<uint32_t>(_mm256_movemask_ps((__m256)mask));
#elif SHOAL_NATIVE_BITS == 128
  return static_cast<uint32_t>(_mm_movemask_ps((__m128)mask));
#elif SHOAL_NEON
  return vaddvq_u32((uint32x4_t)((mask < 0) & Vec<int32_t>{1, 2, 4, 8}));
#else
  uint32_t bits = 0;
  for (int i = 0; i < kLanes<int32_t>; ++i) bits |= uint32_t{mask[i] < 0} << i;
  return bits;
#endif
}

// The same for byte lanes.
SHOAL_INLINE uint64_t bitmask(Vec<int8_t> mask) {
#if SHOAL_NATIVE_BITS == 512
  return _mm512_movepi8_mask((__m512i)mask);
#elif SHOAL_NATIVE_BITS == 256
  return static_cast<uint32_t>(_mm256_movemask_epi8((__m256i)mask));
#elif SHOAL_NATIVE_BITS == 128
  return static_cast<uint32_t>(_mm_movemask_epi8((__m128i)mask));
#elif SHOAL_NEON
  // Each lane keeps its own bit of a byte, and each half of the vector is summed to one byte.
  const auto places = as<uint8_t>(broadcast<uint64_t>(0x8040201008040201));
  const auto bits = (uint8x16_t)(as<uint8_t>(mask < 0) & places);
  return vaddv_u8(vget_low_u8(bits)) | uint64_t{vaddv_u8(vget_high_u8(bits))} << 8;
#else
  uint64_t bits = 0;
  for (int i = 0; i < kLanes<int8_t>; ++i) bits |= uint64_t{mask[i] < 0} << i;
  return bits;
#endif
}

// kLanes<int32_t> consecutive 16-bit values, sign-extended.
SHOAL_INLINE Vec<int32_t> load_widened(const int16_t* from) {
#if SHOAL_NATIVE_BITS == 512
  return as<int32_t>(_mm512_cvtepi16_epi32(_mm256_loadu_si256((const __m256i*)from)));
#elif SHOAL_NATIVE_BITS == 256
  return as<int32_t>(_mm256_cvtepi16_epi32(_mm_loadu_si128((const __m128i*)from)));
#elif SHOAL_NATIVE_BITS == 128
  const __m128i narrow = _mm_loadl_epi64((const __m128i*)from);
  return as<int32_t>(_mm_unpacklo_epi16(narrow, narrow)) >> 16;
#elif SHOAL_NEON
  return as<int32_t>(vmovl_s16(vld1_s16(from)));
#else
  Vec<int32_t> wide{};
  for (int i = 0; i < kLanes<int32_t>; ++i) wide[i] = from[i];
  return wide;
#endif
}

// A lane that holds kFirstKey + k * kKeyStep makes `lookup` choose entry k of a table of eight.
inline constexpr uint16_t kFirstKey = 0x0100;
inline constexpr uint16_t kKeyStep = 0x0202;

SHOAL_INLINE Vec<uint16_t> lookup(const uint16_t* table, Vec<uint16_t> keys) {
#if SHOAL_NATIVE_BITS == 512
  const __m512i entries = _mm512_broadcast_i32x4(_mm_loadu_si128((const __m128i*)table));
  return as<uint16_t>(_mm512_shuffle_epi8(entries, (__m512i)keys));
#elif SHOAL_NATIVE_BITS == 256
  const __m256i entries = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i*)table));
  return as<uint16_t>(_mm256_shuffle_epi8(entries, (__m256i)keys));
#elif SHOAL_NEON
  const uint8x16_t entries = vld1q_u8(reinterpret_cast<const uint8_t*>(table));
  return as<uint16_t>(vqtbl1q_u8(entries, (uint8x16_t)keys));
#else
  Vec<uint16_t> chosen{};
  for (int i = 0; i < kLanes<uint16_t>; ++i) chosen[i] = table[(keys[i] >> 1) & 7];
  return chosen;
#endif
}

// Each lane's entry in a table of sixteen bytes. The places must be under 16.
SHOAL_INLINE Vec<int8_t> lookup_bytes(const int8_t* table, Vec<int8_t> places) {
#if SHOAL_NATIVE_BITS >= 256 || SHOAL_NEON
  return as<int8_t>(lookup(reinterpret_cast<const uint16_t*>(table), as<uint16_t>(places)));
#else
  Vec<int8_t> chosen{};
  for (int i = 0; i < kLanes<int8_t>; ++i) chosen[i] = table[places[i] & 15];
  return chosen;
#endif
}

namespace detail {

// Exchanges the off-diagonal `kSize`-lane blocks of two rows of a square matrix.
template <class T, int kSize, int... i>
SHOAL_INLINE void exchange(Vec<T>& a, Vec<T>& b, std::integer_sequence<int, i...>) {
  constexpr int n = kLanes<T>;
#if defined(__clang__)
  const Vec<T> low = __builtin_shufflevector(a, b, (i & kSize ? n + i - kSize : i)...);
  b = __builtin_shufflevector(a, b, (i & kSize ? n + i : i + kSize)...);
#else
  const Vec<T> low = __builtin_shuffle(a, b, Vec<Bits<T>>{(i & kSize ? n + i - kSize : i)...});
  b = __builtin_shuffle(a, b, Vec<Bits<T>>{(i & kSize ? n + i : i + kSize)...});
#endif
  a = low;
}

template <class T, int kSize>
SHOAL_INLINE void transpose(Vec<T>* rows) {
  SHOAL_UNROLL
  for (int i = 0; i < kLanes<T>; ++i) {
    if (i & kSize) continue;
    exchange<T, kSize>(rows[i], rows[i + kSize], std::make_integer_sequence<int, kLanes<T>>{});
  }
  if constexpr (kSize > 1) transpose<T, kSize / 2>(rows);
}

}  // namespace detail

// Copies the transpose of a matrix whose sides are both multiples of kLanes<T>.
template <class T>
void transpose(const T* from, std::ptrdiff_t from_stride, std::ptrdiff_t n_rows,
               std::ptrdiff_t n_columns, T* to, std::ptrdiff_t to_stride) {
  constexpr int n = kLanes<T>;
  for (std::ptrdiff_t r = 0; r < n_rows; r += n) {
    for (std::ptrdiff_t c = 0; c < n_columns; c += n) {
      Vec<T> rows[n];
      SHOAL_UNROLL
      for (int i = 0; i < n; ++i) rows[i] = load(from + (r + i) * from_stride + c);
      detail::transpose<T, n / 2>(rows);
      SHOAL_UNROLL
      for (int i = 0; i < n; ++i) store(to + (c + i) * to_stride + r, rows[i]);
    }
  }
}

// Calls function(std::integral_constant<int, n>{}) for a run-time n in [1, kMost].
template <int kMost, class Function>
SHOAL_INLINE void with_constant(int n, Function&& function) {
  if constexpr (kMost > 1) {
    if (n < kMost) return with_constant<kMost - 1>(n, function);
  }
  function(std::integral_constant<int, kMost>{});
}

// While it lives, this thread treats subnormal numbers as zero: they are slow on x86.
class FlushSubnormals {
#if defined(__SSE2__)
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | 0x8040); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

}  // namespace shoal::simd
