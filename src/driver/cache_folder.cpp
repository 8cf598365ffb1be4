#include "driver/cache_folder.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include <algorithm>
#include <fstream>
#include <random>
#include <vector>

namespace tenon {
namespace {

namespace fs = std::filesystem;

// No other file in the folder is ever touched.
constexpr std::string_view kExtension = ".tenon-cache";

// Each store lists the folder.
constexpr size_t kMostFiles = 4096;

// The number is the format's version.
std::string header_for(std::string_view key, std::string_view contents) {
  return fmt::format("tenon cache 1 {} {:016x}\n", key,
                     XXH3_64bits(contents.data(), contents.size()));
}

}  // namespace

CacheFolder::CacheFolder(fs::path path, uint64_t most_bytes)
    : path_(std::move(path)), most_bytes_(most_bytes) {}

// What is in the folder will run, so nobody else may have put it there.
bool CacheFolder::is_private() const {
  struct stat status{};
  return stat(path_.c_str(), &status) == 0 && status.st_uid == geteuid() &&
         (status.st_mode & S_IWOTH) == 0;
}

std::optional<std::string> CacheFolder::find(const std::string& key) const {
  const fs::path path = (path_ / key) += kExtension;
  std::error_code problem;
  const uint64_t size = fs::file_size(path, problem);
  std::string header = header_for(key, "");
  if (problem || size < header.size() || size > most_bytes_ || !is_private()) return std::nullopt;
  std::string contents(size - header.size(), '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(header.data(), std::ssize(header)).read(contents.data(), std::ssize(contents));
  if (!file || header != header_for(key, contents)) return std::nullopt;
  fs::last_write_time(path, fs::file_time_type::clock::now(), problem);
  return contents;
}

void CacheFolder::store(const std::string& key, std::string_view contents) const {
  const std::string header = header_for(key, contents);
  if (header.size() + contents.size() > most_bytes_) return trim();
  std::error_code problem;
  if (fs::create_directories(path_, problem)) fs::permissions(path_, fs::perms::owner_all, problem);
  if (!is_private()) return;

  // A draft that a killed writer leaves counts toward the bound, and goes in its turn.
  std::random_device random;
  const fs::path draft =
      path_ / fmt::format("{}-{:08x}{:08x}{}", key, random(), random(), kExtension);
  std::ofstream file(draft, std::ios::binary);
  file << header << contents;
  file.close();
  if (file) fs::rename(draft, (path_ / key) += kExtension, problem);
  fs::remove(draft, problem);
  trim();
}

void CacheFolder::trim() const {
  struct File {
    fs::file_time_type used;
    uint64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code problem;
  for (fs::directory_iterator entry(path_, problem); !problem && entry != fs::directory_iterator();
       entry.increment(problem)) {
    if (entry->path().extension() != kExtension) continue;
    std::error_code is_gone;
    const uint64_t bytes = entry->file_size(is_gone);
    if (!is_gone) files.push_back({entry->last_write_time(is_gone), bytes, entry->path()});
  }
  std::ranges::sort(files, std::greater(), &File::used);
  uint64_t total = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    total += files[i].bytes;
    if (total > most_bytes_ || i >= kMostFiles) fs::remove(files[i].path, problem);
  }
}

}  // namespace tenon
