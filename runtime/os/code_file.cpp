#include "runtime/os/code_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cinttypes>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "runtime/os/new_file.h"

namespace tenon::runtime {
namespace {

#ifdef __ANDROID__
constexpr const char* kDefaultTemporaryFolder = "/data/local/tmp";
#else
constexpr const char* kDefaultTemporaryFolder = "/tmp";
#endif

// So that no path below is too long for a Text.
constexpr size_t kLongestTemporaryFolder = 1024;

Status make_private_folder(Text& folder) {
  const char* parent = std::getenv("TMPDIR");
  if (parent == nullptr || *parent == '\0') parent = kDefaultTemporaryFolder;
  std::array<char, PATH_MAX> resolved{};
  if (realpath(parent, resolved.data()) == nullptr) {
    return system_error("find the temporary folder").about(parent);
  }
  if (std::string_view(resolved.data()).size() > kLongestTemporaryFolder) {
    return error(TENON_SYSTEM_ERROR, "TMPDIR is longer than {} bytes", kLongestTemporaryFolder);
  }
  folder = Text("{}/tenon-{}", resolved.data(), geteuid());

  struct stat facts{};
  if ((mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST) ||
      lstat(folder.c_str(), &facts) != 0) {
    return system_error("create the folder").about(folder.view());
  }
  // Whoever could write there could replace the code between its check and its load.
  if (S_ISDIR(facts.st_mode) && facts.st_uid == geteuid() &&
      (facts.st_mode & (S_IWGRP | S_IWOTH)) == 0) {
    return {};
  }
  return error(TENON_SYSTEM_ERROR,
               "{}: expected a folder that this user owns and nobody else can write to", folder);
}

bool holds(const Text& path, std::span<const std::byte> image) {
  File file;
  if (file.open(path.c_str()).failed()) return false;
  std::array<std::byte, 4096> buffer;
  bool is_same = file.size == image.size();
  for (size_t at = 0; is_same && at < image.size(); at += buffer.size()) {
    const auto block = std::span(buffer).first(std::min(buffer.size(), image.size() - at));
    is_same = !file.read(at, block).failed() &&
              std::ranges::equal(block, image.subspan(at, block.size()));
  }
  file.close();
  return is_same;
}

// A process that runs the old file keeps that.
Status replace(const Text& path, std::span<const std::byte> image) {
  NewFile file;
  TENON_TRY(file.create_private(path.c_str()));
  TENON_TRY(file.append(image));
  return file.publish();
}

}  // namespace

Status store_code_file(std::span<const std::byte> image, uint64_t hash, Text& path) {
  TENON_TRY(make_private_folder(path));
  std::array<char, 32> name{};
  std::snprintf(name.data(), name.size(), "/%016" PRIx64 ".so", hash);
  path << name.data();
  return holds(path, image) ? Status() : replace(path, image).about(path.view());
}

}  // namespace tenon::runtime
