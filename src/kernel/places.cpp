#include "kernel/places.h"

#include "support/fork_safe_mutex.h"

namespace tenon::kernel {

// Each place is a file of its own without contents, whose name has the line.
Location locate(const Where& where) {
  if (where.file.empty()) return {};
  ForkSafeMutex<Where> mutex;
  static auto* const files = new std::map<std::string, SourceFile>;
  const std::string name = fmt::format("{}:{}", where.file, where.line);
  const std::scoped_lock lock(mutex);
  return {&files->try_emplace(name, SourceFile{name, "", false}).first->second};
}

}  // namespace tenon::kernel
