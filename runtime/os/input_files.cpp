#include "runtime/os/input_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <climits>

#include "runtime/os/file.h"

namespace tenon::runtime {

Status InputFiles::add(const char* path) {
  struct stat facts{};
  std::array<char, PATH_MAX> resolved{};
  if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode) ||
      realpath(path, resolved.data()) == nullptr ||
      std::ranges::count(paths(), std::string_view(resolved.data())) > 0) {
    return {};
  }
  const char* kept = nullptr;
  TENON_TRY(heap_.copy(resolved.data(), kept));
  return paths_.append(kept);
}

Status InputFiles::protect_from(const char* output) const {
  for (const char* input : paths()) {
    if (is_same_file(input, output))
      return error(TENON_INVALID_ARGUMENT, "writing {} would overwrite the input {}", output,
                   input);
  }
  return {};
}

}  // namespace tenon::runtime
