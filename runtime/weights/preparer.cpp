#include "runtime/weights/preparer.h"

#include <algorithm>

#include "runtime/call/context.h"

namespace tenon::runtime {

Preparer::~Preparer() {
  for (const Worker& worker : workers_) destroy(worker.context);
  destroy(module_);
}

Status Preparer::start() {
  const tenon_load_options options = {.threads = 1, .variant = "portable"};
  TENON_TRY(create(module_, options));
  const auto& bytes = *description_.preparer();
  TENON_TRY(module_->load(std::as_bytes(std::span(bytes.data(), bytes.size())), options));
  TENON_TRY(heap_.allocate(threads_, workers_));
  for (Worker& worker : workers_) {
    // A file's tensors lie at any address, and the interpreter reads them there.
    TENON_TRY(create(worker.context, *module_, Ports::AnyAlignment));
    TENON_TRY(worker.context->initialize());
  }
  return {};
}

Status Preparer::open(const schema::Weight& weight, const WeightSet& set) {
  if (module_ == nullptr) TENON_TRY(start());
  weight_ = &weight;
  files_.release();
  for (Worker& worker : workers_) {
    TENON_TRY(heap_.allocate(worker.block.size() + weight.sources()->size(), worker.inputs));
    auto input = worker.inputs.begin();
    for (int64_t& number : worker.block) *input++ = {"i64", 0, nullptr, &number};
    for (const uint32_t number : *weight.sources()) {
      const WeightSource& source = *set.find(description_.sources()->Get(number)->name()->c_str());
      const std::byte* data = nullptr;
      TENON_TRY(files_.take(source, data));
      *input++ = {source.info.dtype, source.info.rank, source.info.shape,
                  const_cast<std::byte*>(data)};
    }
  }
  return {};
}

Status Preparer::compute(const Block& block, std::byte* into, int thread) const {
  Worker& worker = workers_[thread];
  std::ranges::copy(std::array{block.row, block.column, block.rows, block.columns},
                    worker.block.begin());
  const tenon_buffer result = {into,
                               block.rows * block.columns * storage_of(*weight_).dtype->bytes()};
  Status status = worker.context->call(weight_->preparation(), worker.inputs, {&result, 1});
  files_.forget_pages();
  TENON_TRY(files_.check());
  return std::move(status).about(weight_->name()->c_str());
}

}  // namespace tenon::runtime
