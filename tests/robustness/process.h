// Child processes, and what the operating system says that a process holds.
#pragma once

#include <cstddef>
#include <functional>

namespace tenon::runtime {

// Runs `body` in the child of a fork. A failed expectation, a crash or a hang there fails the test
// here. Every test runs so, and thus meets a runtime that has not yet started anything.
void in_child(const std::function<void()>& body);
// Also returns the body's answer, or false if the child failed.
bool ask_child(const std::function<bool()>& body);

size_t thread_count();
size_t descriptor_count();
size_t shared_library_count();
// Without the stack and the C library's heap, which grow by themselves.
size_t mapped_bytes();
size_t heap_bytes();
// False under ASan, whose malloc keeps freed memory and so spoils the last two.
bool has_plain_malloc();

}  // namespace tenon::runtime
