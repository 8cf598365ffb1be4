#include "embed/weight_lender.h"

#include <fcntl.h>
#include <xxhash.h>

#include <deque>
#include <set>

#include "embed/c_api.h"
#include "embed/infinities.h"
#include "embed/unpack.h"
#include "runtime/base/byte_count.h"
#include "runtime/loader/module.h"
#include "runtime/weights/matching.h"

namespace tenon {
namespace {

// This much is cheaper to keep than a descriptor is, and survives a file that is overwritten.
constexpr uint64_t kMostCopiedFromFiles = 4 << 20;

const schema::Weight& weight_at(const tenon_module& module, size_t number) {
  return *module.file().description().weights()->Get(number);
}

std::map<std::string, size_t> resident_weights_of(const schema::Module& module) {
  std::map<std::string, size_t> numbers;
  for (size_t i = 0; i < module.weights()->size(); ++i) {
    const schema::Weight& weight = *module.weights()->Get(i);
    if (weight.data() == nullptr) numbers.emplace(weight.name()->str(), i);
  }
  return numbers;
}

std::set<std::string> sources_of_derived_weights(const schema::Module& module) {
  std::set<std::string> names;
  for (const schema::Weight* weight : *module.weights()) {
    if (weight->sources() == nullptr) continue;
    for (const uint32_t source : *weight->sources())
      names.insert(module.sources()->Get(source)->name()->str());
  }
  return names;
}

bool are_stored_alike(const schema::Weight& a, const schema::Weight& b) {
  return a.recipe() == b.recipe() &&
         runtime::describe_storage(a).view() == runtime::describe_storage(b).view();
}

std::shared_ptr<const std::vector<std::byte>> contents_of(const runtime::WeightSource& source) {
  auto contents = std::make_shared<std::vector<std::byte>>(source.bytes);
  check(source.read(0, *contents).about(source.origin()).release());
  return contents;
}

uint64_t checksum_of(const runtime::WeightSource& source) {
  constexpr uint64_t kPiece = 128 << 10;  // stays in cache
  std::vector<std::byte> room(std::min(kPiece, source.bytes));
  uint64_t sum = 0;
  for (uint64_t done = 0; done < source.bytes; done += kPiece) {
    const std::span piece = std::span(room).first(std::min(kPiece, source.bytes - done));
    check(source.read(done, piece).about(source.origin()).release());
    sum = XXH3_64bits_withSeed(piece.data(), piece.size(), sum);
  }
  return sum;
}

}  // namespace

// It stays the same file, even if its path is removed or leads to another.
class WeightLender::KeptFile {
 public:
  explicit KeptFile(const runtime::WeightSource& source)
      : path(source.origin()), file(source.file) {
    if (file.parked_at != nullptr) {
      file.parked_at = (absolute_path_ = file.parked_at).c_str();
    } else if (file.descriptor = fcntl(file.descriptor, F_DUPFD_CLOEXEC, 0); file.descriptor < 0) {
      check(runtime::system_error("keep it open").about(path).release());
    }
  }
  KeptFile(const KeptFile&) = delete;
  ~KeptFile() { file.close(); }

  std::string path;
  runtime::File file;

 private:
  std::string absolute_path_;
};

runtime::WeightSource WeightLender::Original::source() const {
  runtime::WeightSource source = {
      .info = {info.name.c_str(), info.dtype.c_str(), info.shape.size(), info.shape.data(),
               file ? file->path.c_str() : ""},
      .bytes = runtime::tensor_bytes(tenon_dtype_bytes(info.dtype.c_str()), info.shape),
      .array = contents ? contents->data() : nullptr,
      .file_offset = offset};
  if (!contents) source.file = file->file;
  return source;
}

bool WeightLender::Original::is_surely_intact() const {
  return contents || !file->file.check_unchanged(file->path.c_str()).failed();
}

WeightLender::Original WeightLender::Original::verified() const {
  if (is_surely_intact()) return *this;
  auto bytes = std::make_shared<std::vector<std::byte>>(source().bytes);
  Original copy = {info, bytes};
  if (!source().read(0, *bytes).failed() && checksum_of(copy.source()) == checksum) return copy;
  require_unchanged();
  return *this;
}

void WeightLender::Original::require_unchanged() const {
  if (is_surely_intact()) return;
  fail({},
       "this call needs new code, which reads the weight '{}' again, and {} has changed since "
       "it was compiled; compile it again",
       info.name, file->path);
}

WeightLender::WeightLender(ModuleHandle module, Originals kept)
    : module_(std::move(module)),
      resident_(resident_weights_of(module_->file().description())),
      kept_(std::move(kept)) {}

WeightLender::WeightLender(ModuleHandle module, const tenon_weights& originals)
    : WeightLender(std::move(module), Originals()) {
  std::vector<const runtime::WeightSource*> sources;
  uint64_t bytes_in_files = 0;
  for (const runtime::WeightSource& source : originals.sources()) {
    if (source.info.is_packed || resident_.contains(source.info.name)) continue;
    sources.push_back(&source);
    if (source.file.exists()) bytes_in_files += source.bytes;
  }
  const std::set<std::string> read = sources_of_derived_weights(module_->file().description());
  std::map<std::pair<uint64_t, uint64_t>, std::shared_ptr<const KeptFile>> files;
  for (const runtime::WeightSource* source : sources) {
    const tenon_weight_info& info = source->info;
    Original& kept =
        kept_[info.name] = {{info.name, info.dtype, {info.shape, info.shape + info.rank}}};
    const bool keeps_file = source->file.exists() && bytes_in_files > kMostCopiedFromFiles;
    if (!keeps_file || !read.contains(info.name)) kept.contents = contents_of(*source);
    if (!keeps_file) continue;
    auto& file = files[{source->file.device, source->file.inode}];
    if (!file) file = std::make_shared<KeptFile>(*source);
    kept.file = file;
    kept.offset = source->file_offset;
    kept.checksum = checksum_of(kept.source());
  }
  check(originals.check_unchanged().release());
}

std::optional<WeightLender::Original> WeightLender::find_original(const std::string& name) const {
  if (kept_.contains(name)) return kept_.at(name).verified();
  if (!resident_.contains(name)) return std::nullopt;
  const schema::Weight& weight = weight_at(*module_, resident_.at(name));
  if (weight.sources() != nullptr) return std::nullopt;
  const std::byte* packed = module_->weights().address(resident_.at(name));
  return Original{
      {name, weight.dtype()->str(), {weight.shape()->begin(), weight.shape()->end()}},
      std::make_shared<std::vector<std::byte>>(unpack(runtime::storage_of(weight), packed))};
}

WeightLender WeightLender::load(const std::string& image, tenon_load_options options) const {
  const schema::Module& next = *schema::GetModule(image.data() + sizeof(format::Header));
  tenon_weights offered;
  std::deque<std::string> storages;
  Originals needed;
  const auto need = [&](const schema::Weight& source) {
    const std::string name = source.name()->str();
    if (needed.contains(name)) return;
    const std::optional<Original> original = find_original(name);
    if (!original)
      fail({},
           "this call needs new code, which reads the weight '{}' in another form than it was "
           "packed in",
           name);
    check(offered.add_source((needed[name] = *original).source()).release());
  };
  const std::map<std::string, size_t> wanted = resident_weights_of(next);
  for (const auto& [name, number] : wanted) {
    const schema::Weight& weight = *next.weights()->Get(number);
    const auto own = resident_.find(name);
    if (own != resident_.end() && are_stored_alike(weight, weight_at(*module_, own->second))) {
      runtime::WeightSource lent = module_->weights().lend(own->second);
      lent.info = {.name = name.c_str(), .file = ""};
      lent.storage = storages.emplace_back(runtime::describe_storage(weight).view()).c_str();
      check(offered.add_source(lent).release());
    } else if (weight.sources() == nullptr) {
      need(weight);
    } else {
      for (const uint32_t source : *weight.sources()) need(*next.sources()->Get(source));
    }
  }
  const auto declare = [&](const schema::Weight& weight) {
    if (needed.contains(weight.name()->str())) return runtime::Status();
    const auto [dtype, shape] = runtime::type_of(weight);
    return offered.add_source(
        {{weight.name()->c_str(), dtype, shape.size(), shape.data(), "", true}});
  };
  check(runtime::for_each_supplied(next, declare).release());

  options.weights = &offered;
  tenon_module* module = nullptr;
  check(tenon_module_load_memory(image.data(), image.size(), &options, &module));
  WeightLender successor(ModuleHandle(module, Free()), Originals());
  for (const auto& [name, original] : needed) original.require_unchanged();
  const std::set<std::string> read = sources_of_derived_weights(next);
  for (const auto& [name, original] : kept_) {
    if (wanted.contains(name)) continue;
    Original& kept = successor.kept_[name] = original;
    if (!kept.file || !read.contains(name)) continue;
    if (!kept.file->file.check_unchanged(kept.file->path.c_str()).failed()) kept.contents = nullptr;
  }
  for (const auto& [name, number] : resident_) {
    if (wanted.contains(name) || kept_.contains(name)) continue;
    if (const auto original = needed.contains(name) ? needed.at(name) : find_original(name))
      successor.kept_[name] = *original;
  }
  check(module_->check_files().release());
  return successor;
}

bool WeightLender::holds_infinity(const std::string& name) const {
  const auto own = resident_.find(name);
  if (own != resident_.end() && weight_at(*module_, own->second).quantized_bits() > 0) return false;
  const std::optional<Original> original = find_original(name);
  tenon_weights alone;
  if (original) check(alone.add_source(original->source()).release());
  return tenon::holds_infinity(&alone, name);
}

void WeightLender::for_each_kept(
    const std::function<void(const AvailableWeight&, std::span<const std::byte>)>& visit) const {
  for (const auto& [name, original] : kept_) {
    if (resident_.contains(name)) continue;
    try {
      const Original intact = original.verified();
      const auto contents = intact.contents ? intact.contents : contents_of(intact.source());
      intact.require_unchanged();
      visit(intact.info, *contents);
    } catch (const Error&) {
      continue;  // the copy says so if a call ever needs it
    }
  }
}

}  // namespace tenon
