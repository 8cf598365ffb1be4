// Loads the next edition of a module without the files or the arrays that its weights came from.
//
// What the two editions store alike is borrowed. Anything else is made from the original weights,
// most of which can be unpacked again. The lender keeps only the rest: those that no code uses yet,
// and those that others were derived from. The former it copies, since an ordinary call may need
// them. So it does the latter, unless they are large and in a file, which it then keeps open.
#pragma once

#include <map>
#include <optional>

#include "runtime/weights/weight_source.h"
#include "tenon/compiler.h"

namespace tenon {

// It never changes, so any threads may share it.
class WeightLender {
 public:
  using ModuleHandle = std::shared_ptr<const tenon_module>;

  // The module must be able to run. `originals` need not stay.
  WeightLender(ModuleHandle module, const tenon_weights& originals);

  const ModuleHandle& module() const { return module_; }

  // The lender of a module that was compiled for the same original weights.
  WeightLender load(const std::string& image, tenon_load_options options) const;

  // CompileOptions::holds_infinity
  bool holds_infinity(const std::string& name) const;

  // The originals that it keeps and can still read, for a copy of the module.
  void for_each_kept(
      const std::function<void(const AvailableWeight&, std::span<const std::byte>)>& visit) const;

 private:
  class KeptFile;
  struct Original {
    AvailableWeight info;
    std::shared_ptr<const std::vector<std::byte>> contents;  // with a file, until code reads it
    std::shared_ptr<const KeptFile> file;
    uint64_t offset = 0, checksum = 0;  // in the file

    runtime::WeightSource source() const;
    bool is_surely_intact() const;
    void require_unchanged() const;
    // Itself, or a copy if the file was touched and still has the same bytes. Throws Error if not.
    Original verified() const;
  };
  using Originals = std::map<std::string, Original>;

  WeightLender(ModuleHandle module, Originals kept);

  std::optional<Original> find_original(const std::string& name) const;

  ModuleHandle module_;
  std::map<std::string, size_t> resident_;  // the module's weights that it does not hold itself
  Originals kept_;
};

}  // namespace tenon
