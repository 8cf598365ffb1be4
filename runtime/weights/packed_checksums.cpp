#include "runtime/weights/packed_checksums.h"

#include <algorithm>
#include <atomic>
#include <cinttypes>
#include <cstdio>

#include "runtime/threads/thread_pool.h"
#include "runtime/weights/packed_metadata.h"

namespace tenon::runtime {
namespace {

constexpr size_t kDigits = 16;
constexpr uint64_t kHashedAtOnce = 256 << 10;
// Hashing less is over before other threads have woken.
constexpr uint64_t kLeastBytesForTeam = 4 << 20;

// Where the header's own checksum stands, or npos.
size_t find_digits(std::string_view json) {
  const Text mark(R"(,"{}":")", kHeaderKey);
  const size_t at = json.find(mark.view());
  const bool has_room = at != json.npos && json.size() - at > mark.view().size() + kDigits;
  return has_room ? at + mark.view().size() : json.npos;
}

// Of all but the digits themselves and the padding.
Text checksum_around(std::string_view json, size_t digits) {
  const auto bytes = std::as_bytes(std::span(json));
  const size_t end = std::max(json.find_last_not_of(' ') + 1, digits + kDigits);
  RunningChecksum running;
  running.add(bytes.first(digits));
  running.add(bytes.first(end).subspan(digits + kDigits));
  return hexadecimal(running.value());
}

// Each thread takes the next tensor that is left. The caller, which is thread 0, also reports.
class Verifier {
 public:
  Verifier(std::span<const WeightSource> tensors, tenon_progress progress)
      : tensors_(tensors), progress_(progress) {
    for (const WeightSource& tensor : tensors) total_ += tensor.checksum ? tensor.bytes : 0;
  }

  Status run(const Team& team) {
    if (total_ == 0) return {};
    const int threads = total_ < kLeastBytesForTeam ? 1 : team.threads;
    TENON_TRY(buffers_.allocate(team.threads * kHashedAtOnce));
    parallel_for(team, threads, [&](int64_t, int64_t, int thread) {
      for (size_t i = next_++; i < tensors_.size() && !has_failed_; i = next_++) {
        Status status = verify(tensors_[i], thread);
        if (status.failed() && !has_failed_.exchange(true)) failure_ = std::move(status);
      }
      return 0;
    });
    TENON_TRY(std::move(failure_));
    return reported_ > 0 ? report() : Status();
  }

 private:
  Status verify(const WeightSource& tensor, int thread) {
    if (!tensor.checksum) return {};
    RunningChecksum running;
    for (uint64_t at = 0; at < tensor.bytes && !has_failed_; at += kHashedAtOnce) {
      const auto part = buffers_.bytes().subspan(thread * kHashedAtOnce,
                                                 std::min(kHashedAtOnce, tensor.bytes - at));
      if (tensor.array == nullptr) TENON_TRY(tensor.read(at, part).about(tensor.origin()));
      running.add({tensor.array != nullptr ? tensor.array + at : part.data(), part.size()});
      done_ += part.size();
      if (thread == 0 && done_ >= reported_ + Packer::kRegionBytes) TENON_TRY(report());
    }
    if (running.value() == *tensor.checksum) return {};
    return error(TENON_INVALID_FILE, "{} is damaged: the checksum of '{}' does not match",
                 tensor.origin(), tensor.info.name);
  }

  Status report() {
    reported_ = done_;
    const bool goes_on =
        progress_.report == nullptr || progress_.report(progress_.user, reported_, total_);
    return goes_on ? Status() : error(TENON_CANCELLED, "checking the weights was cancelled");
  }

  std::span<const WeightSource> tensors_;
  tenon_progress progress_;
  Mapping buffers_;  // one for each thread
  uint64_t total_ = 0, reported_ = 0;
  std::atomic<uint64_t> done_ = 0;
  std::atomic<size_t> next_ = 0;
  std::atomic<bool> has_failed_ = false;
  Status failure_;
};

}  // namespace

Text hexadecimal(uint64_t number) {
  std::array<char, kDigits + 1> digits;
  std::snprintf(digits.data(), digits.size(), "%016" PRIx64, number);
  return Text(digits.data());
}

void RunningChecksum::add(std::span<const std::byte> bytes) {
  XXH3_64bits_update(&state_, bytes.data(), bytes.size());
}

uint64_t RunningChecksum::value() const { return XXH3_64bits_digest(&state_); }

void sign_packed_header(std::span<char> json) {
  const std::string_view text(json.data(), json.size());
  const size_t digits = find_digits(text);
  std::ranges::copy(checksum_around(text, digits).view(), &json[digits]);
}

Status verify_packed_header(std::string_view json) {
  const size_t digits = find_digits(json);
  if (digits == json.npos ||
      checksum_around(json, digits).view() == std::string_view(&json[digits], kDigits)) {
    return {};
  }
  return error(TENON_INVALID_FILE,
               "the packed file is damaged: the checksum of its header does not match");
}

Status verify_packed(const WeightSet& set, const Team& team, tenon_progress progress) {
  return Verifier(set.packed(), progress).run(team);
}

}  // namespace tenon::runtime
