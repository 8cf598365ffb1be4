// Small allocations that report failure.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <new>
#include <span>
#include <type_traits>

#include "runtime/base/status.h"

namespace tenon::runtime {

// Owns the arrays and strings of one object, and frees them all when it goes.
class Heap {
 public:
  Heap() = default;
  Heap(const Heap&) = delete;
  ~Heap();

  // The elements start as zero bytes.
  template <typename T>
  Status allocate(size_t count, std::span<T>& array) {
    static_assert(std::is_trivially_destructible_v<T>);
    void* memory = allocate_zeros(count, sizeof(T));
    if (memory == nullptr) return Status::out_of_memory();
    array = {static_cast<T*>(memory), count};
    return {};
  }

  Status copy(std::string_view text, const char*& string);

 private:
  struct alignas(std::max_align_t) Block {
    Block* previous;
  };

  void* allocate_zeros(size_t count, size_t element_bytes);

  Block* last_ = nullptr;
};

// An array that grows.
template <typename T>
class List {
 public:
  static_assert(std::is_trivially_copyable_v<T>);

  List() = default;
  List(const List&) = delete;
  ~List() { std::free(static_cast<void*>(items_)); }

  Status append(const T& item) {
    if (size_ == capacity_) {
      const size_t capacity = 2 * capacity_ + 8;
      void* grown = std::realloc(static_cast<void*>(items_), capacity * sizeof(T));
      if (grown == nullptr) return Status::out_of_memory();
      items_ = static_cast<T*>(grown);
      capacity_ = capacity;
    }
    items_[size_++] = item;
    return {};
  }

  void truncate(size_t size) { size_ = size; }
  std::span<T> items() const { return {items_, size_}; }

 private:
  T* items_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
};

// `new` and `delete`, which would otherwise come from the C++ library.
template <typename T, typename... Arguments>
Status create(T*& object, Arguments&&... arguments) {
  static_assert(alignof(T) <= alignof(std::max_align_t));
  void* memory = std::malloc(sizeof(T));
  if (memory == nullptr) return Status::out_of_memory();
  object = new (memory) T(std::forward<Arguments>(arguments)...);
  return {};
}

template <typename T>
void destroy(T* object) {
  if (object == nullptr) return;
  object->~T();
  std::free(object);
}

}  // namespace tenon::runtime
