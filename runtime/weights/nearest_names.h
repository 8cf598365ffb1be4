// For a name that was not found: those that were likely meant. The compiler uses this too.
#pragma once

#include <algorithm>
#include <array>
#include <cctype>
#include <numeric>

#include "runtime/base/text.h"

namespace tenon::runtime {

class NearestNames {
 public:
  explicit NearestNames(std::string_view wanted) : wanted_(wanted) {}

  // A name that something else has claimed ranks after all that are free. It must outlive this.
  void consider(std::string_view name, bool is_claimed = false) {
    Entry entry = {name, distance(wanted_, Letters(name)) + (is_claimed ? 2 * kLongest : 0)};
    for (Entry& kept : nearest_) {
      if (entry.distance < kept.distance) std::swap(entry, kept);
    }
  }

  // Whether the nearest name shares most of its letters with the one that is wanted.
  bool has_close_one() const { return 2 * nearest_[0].distance <= wanted_.size; }

  // "; the nearest names are 'a', 'b'", or nothing if there were none.
  Text note() const {
    Text names;
    for (const Entry& entry : nearest_) {
      if (entry.distance != kNone) names.add_item(Text("'{}'", entry.name));
    }
    return names.view().empty() ? names : Text("; the nearest names are {}", names);
  }

 private:
  static constexpr size_t kLongest = 96;
  static constexpr size_t kNone = 4 * kLongest;

  // Frameworks differ in their punctuation and in what they put in front, so neither counts much.
  struct Letters {
    explicit Letters(std::string_view name) {
      for (auto c = name.rbegin(); c != name.rend() && size < kLongest; ++c) {
        const auto byte = static_cast<unsigned char>(*c);
        if (byte > 127 || std::isalnum(byte) != 0)
          backward[size++] = static_cast<char>(std::tolower(byte));
      }
    }
    std::array<char, kLongest> backward;
    size_t size = 0;
  };

  struct Entry {
    std::string_view name;
    size_t distance = kNone;
  };

  // Levenshtein's.
  static size_t distance(const Letters& a, const Letters& b) {
    std::array<size_t, kLongest + 1> row;
    std::iota(row.begin(), row.end(), 0);
    for (size_t i = 0; i < a.size; ++i) {
      size_t diagonal = row[0]++;
      for (size_t j = 0; j < b.size; ++j) {
        const size_t replaced = diagonal + (a.backward[i] != b.backward[j] ? 1 : 0);
        diagonal = row[j + 1];
        row[j + 1] = std::min({replaced, row[j] + 1, diagonal + 1});
      }
    }
    return row[b.size];
  }

  Letters wanted_;
  std::array<Entry, 3> nearest_;
};

}  // namespace tenon::runtime
