// Memory for vectors of any width. Unlike simd.h, this is the same for every instruction set.
#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace shoal::simd {

template <class T>
struct CacheLineAllocator {
  using value_type = T;
  CacheLineAllocator() = default;
  template <class U>
  CacheLineAllocator(const CacheLineAllocator<U>&) {}
  T* allocate(size_t n) { return static_cast<T*>(operator new(n * sizeof(T), kAlignment)); }
  void deallocate(T* memory, size_t) { operator delete(memory, kAlignment); }
  bool operator==(const CacheLineAllocator&) const = default;
  static constexpr std::align_val_t kAlignment{64};
};

// A std::vector that starts on a cache line.
template <class T>
using Buffer = std::vector<T, CacheLineAllocator<T>>;

}  // namespace shoal::simd
