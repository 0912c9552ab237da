// Pooled memory of one device, as kernels see it.
#pragma once

#include "kernels/view.h"

namespace lumat {

class Allocator {
 public:
  // Aligned to at least 64 bytes, or null for 0 bytes. Throws OutOfMemory.
  virtual void* acquire(Index bytes) = 0;
  virtual void release(void* block, Index bytes) noexcept = 0;

 protected:
  ~Allocator() = default;
};

// An uninitialized array, held for a scope. On a GPU it may be released while a kernel still uses
// it: whoever gets it next is queued behind that kernel on the one stream.
template <class T>
class Buffer {
 public:
  Buffer(Allocator& allocator, Index count)
      : allocator_(allocator),
        bytes_(count * static_cast<Index>(sizeof(T))),
        data_(static_cast<T*>(allocator.acquire(bytes_))) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { allocator_.release(data_, bytes_); }

  T* data() const { return data_; }

 private:
  Allocator& allocator_;
  Index bytes_;
  T* data_;
};

}  // namespace lumat
