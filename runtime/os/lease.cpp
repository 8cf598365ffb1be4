#include "runtime/os/lease.h"

#ifdef __linux__

#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include <cerrno>
#include <ctime>

#include "runtime/os/machine.h"
#include "runtime/os/new_file.h"
#include "runtime/os/system_file.h"

namespace tenon::runtime {
namespace {

// It is sent to the watcher alone, which waits for it. No handler is needed, and by default it is
// ignored, so it can do no harm.
constexpr int kSignal = SIGURG;

constexpr uint64_t kMovedAtOnce = 16 << 20;

constinit Mutex all_mutex;  // taken before any lease's own
constinit Lease* all_leases = nullptr;
constinit struct sigaction earlier_bus_action{};

class Locked {
 public:
  explicit Locked(Mutex& mutex) : mutex_(mutex) { mutex.lock(); }
  Locked(const Locked&) = delete;
  ~Locked() { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

// Elsewhere a writer may be on another machine, which this kernel cannot hold back.
bool is_local(int descriptor) {
  constexpr uint32_t kXfs = 0x58465342, kZfs = 0x2FC12FC1, kBcachefs = 0xCA451A4E;
  constexpr auto kLocal =
      std::to_array<uint32_t>({EXT4_SUPER_MAGIC, BTRFS_SUPER_MAGIC, F2FS_SUPER_MAGIC, TMPFS_MAGIC,
                               OVERLAYFS_SUPER_MAGIC, kXfs, kZfs, kBcachefs});
  struct statfs facts{};
  return fstatfs(descriptor, &facts) == 0 &&
         std::ranges::count(kLocal, static_cast<uint32_t>(facts.f_type)) > 0;
}

// A daemon closes every descriptor, and the number may be another file's by now.
bool is_still_ours(int descriptor) { return fcntl(descriptor, F_GETSIG) == kSignal; }

// A lease that is being broken is still listed. One whose writer has stopped waiting is not.
bool has_expired(int descriptor) {
  const SystemFile facts("/proc/self/fdinfo", Text("{}", descriptor).view());
  return is_still_ours(descriptor) && facts.text().find("LEASE") == std::string_view::npos;
}

double seconds_that_writers_wait() {
  const uint64_t seconds = SystemFile("/proc/sys/fs", "lease-break-time").number().value_or(45);
  return seconds > 0 ? static_cast<double>(seconds) : 1e9;
}

// Threads that are reading the pages see the old ones or the new, and never a gap.
bool remap(std::span<std::byte> pages, int descriptor, uint64_t offset) {
  const int flags = MAP_PRIVATE | MAP_FIXED | (descriptor < 0 ? MAP_ANON : 0);
  return mmap(pages.data(), pages.size(), PROT_READ, flags, descriptor, offset) != MAP_FAILED;
}

}  // namespace

bool stamps_every_write(const File& file) {
  constexpr int64_t kLongestTick = 20'000'000;
  constexpr int64_t kLongestWriteBack = 600'000'000'000;
  struct statfs system{};
  timespec now{};
  if (!is_local(file.descriptor) || fstatfs(file.descriptor, &system) != 0 ||
      system.f_type == TMPFS_MAGIC || clock_gettime(CLOCK_REALTIME, &now) != 0) {
    return false;
  }
  const int64_t age = now.tv_sec * int64_t{1'000'000'000} + now.tv_nsec - file.stamp.touched;
  if (age < kLongestTick) return false;
  // A lease is refused while anybody has the file open, or mapped, for writing.
  if (fcntl(file.descriptor, F_SETSIG, kSignal) == 0 &&
      fcntl(file.descriptor, F_SETLEASE, F_RDLCK) == 0) {
    return fcntl(file.descriptor, F_SETLEASE, F_UNLCK) == 0;
  }
  return errno == EACCES && age > kLongestWriteBack;
}

bool Lease::take(const File& file, uint64_t offset, std::span<std::byte> pages) {
  static constinit Once once;
  static constinit bool is_prepared = false;
  if (!is_local(file.descriptor)) return false;
  once.run([] {
    struct sigaction action{};
    action.sa_sigaction = on_bus_error;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    is_prepared = pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child) == 0 &&
                  sigaction(SIGBUS, &action, &earlier_bus_action) == 0;
  });
  if (!is_prepared) return false;
  const Locked all(all_mutex), own(mutex_);
  pages_ = pages;
  offset_ = offset;
  was_taken_ = acquire(file.descriptor);
  if (was_taken_) next_ = std::exchange(all_leases, this);
  return was_taken_;
}

void Lease::release() {
  if (!std::exchange(was_taken_, false)) return;
  const Locked all(all_mutex), own(mutex_);
  Lease** link = &all_leases;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
  stop_watcher();
  if (is_still_ours(descriptor_)) close(descriptor_);
}

bool Lease::has_kept_pages() {
  if (!was_taken_) return true;
  const Locked own(mutex_);
  move_pages_if_broken();
  return !is_lost_;
}

// A lease belongs to an opening of the file, and ends with the last descriptor or mapping of that.
// So each has an opening of its own, and maps the pages from it.
bool Lease::acquire(int descriptor) {
  const int own = open(Text("/proc/self/fd/{}", descriptor).c_str(), O_RDONLY | O_CLOEXEC);
  if (own < 0) return false;
  is_ending_ = false;
  if (start_thread(watch, this)) {
    while (watcher_ == 0) mutex_.sleep();
    const f_owner_ex owner = {F_OWNER_TID, watcher_};
    if (fcntl(own, F_SETOWN_EX, &owner) == 0 && fcntl(own, F_SETSIG, kSignal) == 0 &&
        fcntl(own, F_SETLEASE, F_RDLCK) == 0 && remap(pages_, own, offset_)) {
      descriptor_ = own;
      return true;
    }
    stop_watcher();
  }
  close(own);
  return false;
}

void* Lease::watch(void* lease) {
  Lease& self = *static_cast<Lease*>(lease);
  sigset_t awaited;
  sigemptyset(&awaited);
  sigaddset(&awaited, kSignal);
  const Locked own(self.mutex_);
  self.watcher_ = static_cast<int>(syscall(SYS_gettid));
  self.mutex_.wake_all();
  while (!self.is_ending_) {
    self.move_pages_if_broken();
    self.mutex_.unlock();
    sigwaitinfo(&awaited, nullptr);
    self.mutex_.lock();
  }
  self.watcher_ = 0;
  self.mutex_.wake_all();
  return nullptr;
}

void Lease::stop_watcher() {
  is_ending_ = true;
  if (watcher_ != 0) syscall(SYS_tgkill, getpid(), watcher_, kSignal);
  while (watcher_ != 0) mutex_.sleep();
}

void Lease::move_pages_if_broken() {
  if (descriptor_ >= 0 && fcntl(descriptor_, F_GETLEASE) != F_RDLCK) move_pages();
}

// To a disk, since many processes may be doing this at once, and the system can page that out. What
// the disk has no room or time for goes to memory.
void Lease::move_pages() {
  const int64_t start = monotonic_nanoseconds();
  const double patience = seconds_that_writers_wait() * 1e9;
  const auto is_within = [&](double share) {
    return static_cast<double>(monotonic_nanoseconds() - start) < share * patience;
  };
  NewFile disk, memory;
  bool uses_disk = !disk.create_temporary().failed();
  const bool has_memory = !memory.create_in_memory().failed();
  for (uint64_t at = 0; at < pages_.size() && !is_lost_; at += kMovedAtOnce) {
    const auto part = pages_.subspan(at, std::min(kMovedAtOnce, pages_.size() - at));
    const auto move_to = [&](NewFile& file) {
      return !file.write(at, part).failed() && remap(part, file.file().descriptor, at);
    };
    uses_disk = uses_disk && is_within(0.4) && move_to(disk);
    is_lost_ = !uses_disk && !(has_memory && is_within(0.8) &&
                               !check_available(part.size()).failed() && move_to(memory));
  }
  is_lost_ = is_lost_ || has_expired(descriptor_);
  if (is_lost_) remap(pages_, -1, 0);
  if (is_still_ours(descriptor_)) close(descriptor_);
  descriptor_ = -1;
}

// A process that is suspended in a call may outlast the writer's wait, and then read past the end
// of the shortened file. It reads zeros instead, and the call fails once it has run. No thread
// reads the pages while it holds the lock.
void Lease::on_bus_error(int number, siginfo_t* info, void* context) {
  if (info->si_code == BUS_ADRERR) {
    const Locked all(all_mutex);
    for (Lease* lease = all_leases; lease != nullptr; lease = lease->next_) {
      const auto start = reinterpret_cast<uintptr_t>(lease->pages_.data());
      if (reinterpret_cast<uintptr_t>(info->si_addr) - start >= lease->pages_.size()) continue;
      const Locked own(lease->mutex_);
      lease->is_lost_ = true;
      if (remap(lease->pages_, -1, 0)) return;
    }
  }
  const struct sigaction& earlier = earlier_bus_action;
  if ((earlier.sa_flags & SA_SIGINFO) != 0) return earlier.sa_sigaction(number, info, context);
  sigaction(number, &earlier, nullptr);
  raise(number);
}

void Lease::before_fork() {
  all_mutex.lock();
  for (Lease* lease = all_leases; lease != nullptr; lease = lease->next_) lease->mutex_.lock();
}

void Lease::after_fork_in_parent() {
  for (Lease* lease = all_leases; lease != nullptr; lease = lease->next_) lease->mutex_.unlock();
  all_mutex.unlock();
}

// The child has no watchers. Its share of the parent's leases holds writers back until it has its
// own, or else has moved the pages.
void Lease::after_fork_in_child() {
  for (Lease* lease = all_leases; lease != nullptr; lease = lease->next_) {
    lease->watcher_ = 0;
    if (const int inherited = std::exchange(lease->descriptor_, -1); inherited >= 0) {
      if (is_still_ours(inherited) && fcntl(inherited, F_GETLEASE) == F_RDLCK &&
          lease->acquire(inherited)) {
        close(inherited);
      } else {
        lease->descriptor_ = inherited;
        lease->move_pages();
      }
    }
    lease->mutex_.unlock();
  }
  all_mutex.unlock();
}

}  // namespace tenon::runtime

#else

namespace tenon::runtime {

bool stamps_every_write(const File&) { return false; }

void Lease::release() {}
bool Lease::take(const File&, uint64_t, std::span<std::byte>) { return false; }
bool Lease::has_kept_pages() { return true; }

}  // namespace tenon::runtime

#endif
