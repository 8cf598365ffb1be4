#include "driver/cache_folder.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <optional>
#include <vector>

#include "runtime/os/new_file.h"

namespace tenon {
namespace {

namespace fs = std::filesystem;

// No other file in the folder is ever touched.
constexpr std::string_view kExtension = ".tenon-cache";

// Making room lists the folder. So if that is long, it frees an eighth, which serves many stores.
constexpr size_t kMostFiles = 4096;
constexpr size_t kQuicklyListedFiles = 64;
constexpr uint64_t kShareToFree = 8;

constexpr size_t kKeyDigits = 64;

// Many systems give each user a group of their own name, and a umask that lets it write.
bool is_users_own_group(gid_t id) {
  std::array<char, 4096> user_text, group_text;
  passwd user{}, *found_user = nullptr;
  group members{}, *found_group = nullptr;
  getpwuid_r(geteuid(), &user, user_text.data(), user_text.size(), &found_user);
  getgrgid_r(id, &members, group_text.data(), group_text.size(), &found_group);
  return id != 0 && found_user != nullptr && found_group != nullptr && user.pw_gid == id &&
         std::string_view(user.pw_name) == members.gr_name && members.gr_mem[0] == nullptr;
}

bool can_others_write(const fs::path& path, const struct stat& facts) {
  if ((facts.st_mode & S_IWGRP) == 0) return (facts.st_mode & S_IWOTH) != 0;
  // With an access list, the group's bits stand for the users that it names too.
  return (facts.st_mode & S_IWOTH) != 0 || !is_users_own_group(facts.st_gid) ||
         getxattr(path.c_str(), "system.posix_acl_access", nullptr, 0) > 0;
}

// Whether no other user can replace it, nor what it holds. In a sticky folder, such as /tmp, each
// can touch only their own.
bool is_safe_step(const fs::path& path) {
  struct stat facts{};
  return lstat(path.c_str(), &facts) == 0 && (facts.st_uid == geteuid() || facts.st_uid == 0) &&
         (S_ISLNK(facts.st_mode) || !can_others_write(path, facts) ||
          (facts.st_mode & S_ISVTX) != 0);
}

bool is_safe_way(const fs::path& absolute, bool creates) {
  fs::path so_far;
  return std::ranges::all_of(absolute, [&](const fs::path& step) {
    so_far /= step;
    if (creates) mkdir(so_far.c_str(), S_IRWXU);
    return is_safe_step(so_far);
  });
}

// What is in the folder will run, so nobody else may have put it there, or be able to put another
// folder in its place. Gives its path with no links.
std::optional<fs::path> find_private(const fs::path& folder, bool creates) {
  std::error_code problem;
  if (!is_safe_way(fs::absolute(folder, problem), creates)) return std::nullopt;
  fs::path real = fs::canonical(folder, problem);
  struct stat facts{};
  if (problem || !is_safe_way(real, false) || stat(real.c_str(), &facts) != 0 ||
      facts.st_uid != geteuid() || can_others_write(real, facts)) {
    return std::nullopt;
  }
  return real;
}

runtime::Status write_entry(const fs::path& path, std::string_view contents) {
  runtime::NewFile file;
  TENON_TRY(file.create_private(path.c_str()));
  TENON_TRY(file.append(std::as_bytes(std::span(contents))));
  return file.publish();
}

// What the folder holds, so that a store need not list it. It is an extended attribute of the
// folder, and is believed only if nothing has been added or removed since it was written.
struct Tally {
  static constexpr const char* kAttribute = "user.tenon.tally";

  uint64_t files = 0, bytes = 0;
  fs::file_time_type changed;

  static std::optional<Tally> read(const fs::path& folder) {
    Tally tally;
    std::error_code problem;
    const bool is_current =
        getxattr(folder.c_str(), kAttribute, &tally, sizeof tally) == sizeof tally &&
        tally.changed == fs::last_write_time(folder, problem);
    return is_current ? std::optional(tally) : std::nullopt;
  }

  void write(const fs::path& folder) {
    std::error_code problem;
    changed = fs::last_write_time(folder, problem);
    setxattr(folder.c_str(), kAttribute, this, sizeof *this, 0);
  }
};

// Removes the entries that were used longest ago, and counts the rest.
Tally trim(const fs::path& folder, uint64_t most_bytes) {
  struct File {
    fs::file_time_type used;
    uint64_t bytes;
    fs::path path;
  };
  std::vector<File> files;
  std::error_code problem;
  for (fs::directory_iterator entry(folder, problem); !problem && entry != fs::directory_iterator();
       entry.increment(problem)) {
    if (entry->path().extension() != kExtension) continue;
    std::error_code is_gone;
    // Under any other name it will never be found: it is a killed writer's, or is not sealed.
    if (entry->path().stem().native().size() != kKeyDigits) fs::remove(entry->path(), is_gone);
    const uint64_t bytes = fs::file_size(entry->path(), is_gone);
    if (!is_gone) files.push_back({entry->last_write_time(is_gone), bytes, entry->path()});
  }
  std::ranges::sort(files, std::greater(), &File::used);
  Tally kept = {files.size()};
  for (const File& file : files) kept.bytes += file.bytes;
  if (kept.files <= kMostFiles && kept.bytes <= most_bytes) return kept;
  const auto is_crowded = [&] {
    if (kept.files <= kQuicklyListedFiles) return kept.bytes > most_bytes;
    return kept.files > kMostFiles - kMostFiles / kShareToFree ||
           kept.bytes > most_bytes - most_bytes / kShareToFree;
  };
  while (is_crowded()) {
    const File& oldest = files[--kept.files];
    kept.bytes -= oldest.bytes;
    fs::remove(oldest.path, problem);
  }
  return kept;
}

}  // namespace

CacheFolder::CacheFolder(fs::path path, uint64_t most_bytes)
    : path_(std::move(path)), most_bytes_(most_bytes) {}

std::string CacheFolder::find(const std::string& key) const {
  const std::optional<fs::path> folder = find_private(path_, false);
  if (!folder) return "";
  const fs::path path = (*folder / key) += kExtension;
  std::error_code problem;
  const uint64_t size = fs::file_size(path, problem);
  if (problem || size > most_bytes_) return "";
  std::string contents(size, '\0');
  if (!std::ifstream(path, std::ios::binary).read(contents.data(), std::ssize(contents))) return "";
  fs::last_write_time(path, fs::file_time_type::clock::now(), problem);
  return contents;
}

void CacheFolder::store(const std::string& key, std::string_view contents) const {
  const bool fits = contents.size() <= most_bytes_;
  const std::optional<fs::path> folder = find_private(path_, fits);
  if (!folder) return;
  std::optional<Tally> tally = Tally::read(*folder);
  const fs::path path = (*folder / key) += kExtension;
  if (fits && !write_entry(path, contents).failed() && tally) {
    ++tally->files;
    tally->bytes += contents.size();
  }
  // Racing stores may miss each other's entries, which a short list shows at no cost.
  const bool has_room = tally && tally->files > kQuicklyListedFiles && tally->files <= kMostFiles &&
                        tally->bytes <= most_bytes_;
  if (!has_room) tally = trim(*folder, most_bytes_);
  tally->write(*folder);
}

}  // namespace tenon
