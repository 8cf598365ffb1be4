#include "tracked_pages.h"

#ifdef __linux__

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "runtime/os/lease.h"
#include "runtime/os/process.h"

namespace tenon::python {
namespace {

// The kernel's interface, which the headers of most distributions do not have yet.
struct PageScan {
  uint64_t size = sizeof(PageScan), flags, begin, end, walk_end, found, most_found, most_pages,
           inverted, all_of, any_of, reported;
};
struct PageRun {
  uint64_t begin, end, categories;
};
constexpr unsigned long kPageScan = _IOWR('f', 16, PageScan);
constexpr uint64_t kFailUnlessTracked = 1 << 1;
constexpr uint64_t kPageIsWritten = 1 << 1;
constexpr uint64_t kProtectsUnpopulated = 1 << 13;
constexpr uint64_t kResolvesFaultsItself = 1 << 15;
constexpr int kUserModeOnly = 1;  // which needs no privilege

// The two descriptors speak of the process that opened them, even in the child of a fork.
struct PageTracking {
  uint32_t generation = 0;
  int faults = -1;
  int pagemap = -1;
  std::map<uintptr_t, TrackedPages*> by_end;

  bool is_available() const { return faults >= 0 && pagemap >= 0; }
};

PageTracking& page_tracking() {
  static auto& tracking = *new PageTracking;  // trackers may outlive the static objects
  if (tracking.generation == runtime::process_generation()) return tracking;
  // Those of a parent stay open, for the child may have closed them and used their numbers again.
  tracking = {runtime::process_generation()};
  const int faults = static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC | kUserModeOnly));
  if (faults < 0) return tracking;
  uffdio_api api = {.api = UFFD_API, .features = kProtectsUnpopulated | kResolvesFaultsItself};
  if (ioctl(faults, UFFDIO_API, &api) == 0) {
    tracking.faults = faults;
    tracking.pagemap = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  } else {
    close(faults);
  }
  return tracking;
}

}  // namespace

struct TrackedPages::MappedFile {
  runtime::File file;
  std::string path;

  ~MappedFile() { file.close(); }

  bool is_unchanged() const { return !file.check_unchanged(path.c_str()).failed(); }

  // Null unless every write to it will show.
  static std::shared_ptr<const MappedFile> open(const MemoryMap::Area& area) {
    static std::map<std::pair<uint64_t, std::string>, std::weak_ptr<const MappedFile>> all;
    std::erase_if(all, [](const auto& entry) { return entry.second.expired(); });
    auto& known = all[{area.inode, area.path}];
    if (auto earlier = known.lock(); earlier && earlier->is_unchanged()) return earlier;

    auto made = std::make_shared<MappedFile>();
    made->path = area.path;
    struct stat facts{};
    if (made->file.open(area.path.c_str()).failed() || fstat(made->file.descriptor, &facts) != 0 ||
        facts.st_ino != area.inode || !runtime::stamps_every_write(made->file)) {
      return nullptr;
    }
    known = made;
    return made;
  }
};

bool TrackedPages::find_files(std::span<const std::byte> bytes, MemoryMap& map, Files& files) {
  if (!page_tracking().is_available() || map.areas_of(bytes).empty()) return false;
  return std::ranges::all_of(map.areas_of(bytes), [&](const MemoryMap::Area& area) {
    return !area.is_shared && (area.inode == 0 || files.emplace_back(MappedFile::open(area)));
  });
}

bool TrackedPages::can_track(std::span<const std::byte> bytes, MemoryMap& map) {
  Files files;
  return find_files(bytes, map, files);
}

TrackedPages::TrackedPages(std::span<const std::byte> pages)
    : begin_(reinterpret_cast<uintptr_t>(pages.data())),
      end_(begin_ + pages.size()),
      generation_(runtime::process_generation()) {}

std::unique_ptr<TrackedPages> TrackedPages::track(std::span<const std::byte> pages,
                                                  MemoryMap& map) {
  Files files;
  if (!find_files(pages, map, files)) return nullptr;

  PageTracking& tracking = page_tracking();
  std::unique_ptr<TrackedPages> made(new TrackedPages(pages));
  made->files_ = std::move(files);
  for (auto next = tracking.by_end.upper_bound(made->begin_);
       next != tracking.by_end.end() && next->second->begin_ < made->end_;) {
    (next++)->second->stop();
  }
  tracking.by_end.emplace(made->end_, made.get());
  const uffdio_range range = {made->begin_, pages.size()};
  uffdio_register registration = {.range = range, .mode = UFFDIO_REGISTER_MODE_WP};
  uffdio_writeprotect protection = {.range = range, .mode = UFFDIO_WRITEPROTECT_MODE_WP};
  const bool works = ioctl(tracking.faults, UFFDIO_REGISTER, &registration) == 0 &&
                     ioctl(tracking.faults, UFFDIO_WRITEPROTECT, &protection) == 0 &&
                     made->are_untouched();
  return works ? std::move(made) : nullptr;
}

TrackedPages::~TrackedPages() { stop(); }

void TrackedPages::stop() {
  if (were_taken_over_.exchange(true) || generation_ != runtime::process_generation()) return;
  page_tracking().by_end.erase(end_);
  uffdio_range range = {begin_, end_ - begin_};
  ioctl(page_tracking().faults, UFFDIO_UNREGISTER, &range);  // it fails if they have been unmapped
}

bool TrackedPages::are_untouched() const {
  if (generation_ != runtime::process_generation()) return false;
  PageRun written{};
  PageScan scan = {.flags = kFailUnlessTracked,
                   .begin = begin_,
                   .end = end_,
                   .found = reinterpret_cast<uintptr_t>(&written),
                   .most_found = 1,
                   .all_of = kPageIsWritten,
                   .reported = kPageIsWritten};
  // In this order, since a later tracker protects the pages again.
  return ioctl(page_tracking().pagemap, kPageScan, &scan) == 0 && !were_taken_over_ &&
         std::ranges::all_of(files_, &MappedFile::is_unchanged);
}

}  // namespace tenon::python

#else

namespace tenon::python {

bool TrackedPages::can_track(std::span<const std::byte>, MemoryMap&) { return false; }

std::unique_ptr<TrackedPages> TrackedPages::track(std::span<const std::byte>, MemoryMap&) {
  return nullptr;
}

TrackedPages::~TrackedPages() = default;

bool TrackedPages::are_untouched() const { return false; }

}  // namespace tenon::python

#endif
