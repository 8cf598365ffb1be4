// A .pt2 file is a ZIP archive, in which PyTorch leaves each file uncompressed.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace tenon::aten {

// By path, without the folder that holds them all: "models/model.json".
using Files = std::map<std::string, std::string_view, std::less<>>;

bool is_archive(std::string_view start);

class Archive {
 public:
  // Fails unless it holds a program of torch.export, and says what it holds instead. Checksums take
  // one pass over `bytes`, during which `has_read` is called every few megabytes.
  explicit Archive(std::string_view bytes, const std::function<void()>& has_read = [] {});

  // They lie in `bytes`, unless someone has compressed them.
  const Files& files() const { return files_; }

 private:
  Files files_;
  std::deque<std::string> inflated_;
};

}  // namespace tenon::aten
