#include "pjrt/shared_sum.h"

#include <algorithm>

namespace tenon::pjrt {
namespace {

// A block of totals stays in the first-level cache.
constexpr size_t kBlockElements = 1024;

// What a member tells the others.
struct Member {
  const void* mark;  // which no other collective's bytes would start with
  size_t bytes;
  const void* terms;
  void* totals;
};

template <typename T>
constexpr char kMarkOf = 0;

template <typename T>
void total_share(std::span<const Member> members, size_t share) {
  const size_t count = members[0].bytes / sizeof(T);
  const size_t end = count * (share + 1) / members.size();
  std::array<T, kBlockElements> block;
  for (size_t start = count * share / members.size(); start < end; start += kBlockElements) {
    const size_t length = std::min(kBlockElements, end - start);
    std::copy_n(static_cast<const T*>(members[0].terms) + start, length, block.begin());
    for (const Member& member : members.subspan(1)) {
      const T* terms = static_cast<const T*>(member.terms) + start;
      for (size_t i = 0; i < length; ++i) block[i] += terms[i];
    }
    for (const Member& member : members)
      std::copy_n(block.begin(), length, static_cast<T*>(member.totals) + start);
  }
}

template <typename T>
void sum_of(Mail& mail, int rank, const exchanges::Group& group, exchanges::Bytes x, void* result) {
  Member own = {&kMarkOf<T>, x.size(), x.data(), result};
  std::vector<Member> members(group.size());
  const auto sends = exchanges::whole_for_each(group, std::as_writable_bytes(std::span(&own, 1)));
  const auto receives =
      exchanges::piece_for_each(group, std::as_writable_bytes(std::span(members)));
  mail.exchange(rank, sends, receives);
  for (const Member& member : members) {
    if (member.mark != own.mark || member.bytes != own.bytes) throw std::runtime_error(kMismatch);
  }
  mail.visit(rank,
             [&] { total_share<T>(members, std::ranges::find(group, rank) - group.begin()); });
  mail.exchange(rank, sends, receives);  // which waits until all have written
}

}  // namespace

void shared_sum(Mail& mail, int rank, const exchanges::Group& group, const tenon_dl_tensor& x,
                const tenon_dl_tensor& result) {
  const auto sum = x.bits == 32 ? sum_of<float> : sum_of<double>;
  sum(mail, rank, group, exchanges::bytes_of(x), result.data);
}

}  // namespace tenon::pjrt
