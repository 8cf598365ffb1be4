#include "runtime/os/folder.h"

#include <dirent.h>
#include <sys/stat.h>

namespace tenon::runtime {

bool is_folder(const char* path) {
  struct stat facts{};
  return stat(path, &facts) == 0 && S_ISDIR(facts.st_mode);
}

Status for_each_name_in(const char* folder, FunctionRef<Status(std::string_view)> visit) {
  DIR* listing = opendir(folder);
  if (listing == nullptr) return system_error("list the folder");
  Status status;
  for (const dirent* entry = nullptr; !status.failed() && (entry = readdir(listing)) != nullptr;) {
    status = visit(entry->d_name);
  }
  closedir(listing);
  return status;
}

}  // namespace tenon::runtime
