#pragma once

#include <cstddef>
#include <new>
#include <vector>

namespace mri::cpu {

// A vector load that straddles two cache lines costs two.
template <class T>
struct CacheLineAllocator {
  using value_type = T;
  static constexpr std::align_val_t line{64};

  T* allocate(size_t count) { return static_cast<T*>(::operator new(count * sizeof(T), line)); }
  void deallocate(T* values, size_t /*count*/) { ::operator delete(values, line); }
  bool operator==(const CacheLineAllocator&) const = default;
};

template <class T>
using AlignedVector = std::vector<T, CacheLineAllocator<T>>;

}  // namespace mri::cpu
