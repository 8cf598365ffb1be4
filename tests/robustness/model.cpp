#include "tests/robustness/model.h"

#include <array>
#include <atomic>
#include <cstdlib>
#include <iomanip>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <vector>

namespace tenon::runtime {
namespace {

constexpr int64_t kWidth = 64;
constexpr size_t kTableSize = 66'000;
constexpr int32_t kTableStride = 21'999;
constexpr std::array kFactors = {2, 3, 5, 7};
constexpr int32_t kInitialTotal = 100;

using Matrix = std::array<float, kWidth * kWidth>;

constexpr Matrix kWeight = [] {
  Matrix weight{};
  for (size_t i = 0; i < weight.size(); ++i) weight[i] = static_cast<float>(i * i % 13) - 6;
  return weight;
}();

const Matrix kWeightSquared = [] {
  Matrix square{};
  for (int64_t i = 0; i < square.size(); ++i) {
    for (int64_t k = 0; k < kWidth; ++k) {
      square[i] += kWeight[i / kWidth * kWidth + k] * kWeight[k * kWidth + i % kWidth];
    }
  }
  return square;
}();

std::string bytes_of(const void* data, size_t size) {
  return {static_cast<const char*>(data), size};
}

std::string weights_file() {
  std::vector<int32_t> table(kTableSize);
  std::iota(table.begin(), table.end(), 1);
  const std::string header = R"({
    "w": {"dtype": "F32", "shape": [64, 64], "data_offsets": [0, 16384]},
    "table": {"dtype": "I32", "shape": [66000], "data_offsets": [16384, 280384]}})";
  const uint64_t length = header.size();
  return bytes_of(&length, sizeof length) + header + bytes_of(&kWeight, sizeof kWeight) +
         bytes_of(table.data(), table.size() * sizeof(int32_t));
}

// Runs a function of the API that makes an object, or else must leave a null pointer.
template <typename T, typename Maker>
tenon_status* make(Owned<T>& owner, const Maker& maker) {
  char stale = 0;
  T* object = reinterpret_cast<T*>(&stale);
  tenon_status* status = maker(&object);
  EXPECT_EQ(object == nullptr, status != nullptr) << tenon_status_message(status);
  if (status == nullptr) owner.reset(object);
  return status;
}

}  // namespace

Model::Model()
    : weights_path(folder.write("model.safetensors", weights_file())),
      path(folder.write("model.tenon", "")),
      temporary_folder(std::filesystem::path(folder.c_str()) / "tmp") {
  std::filesystem::create_directory(temporary_folder);
  setenv("TMPDIR", temporary_folder.c_str(), 1);

  std::ostringstream command;
  command << std::quoted(TENON_PROGRAM) << " compile " << std::quoted(TENON_MODEL_SOURCE)
          << " --target host --target portable --params " << std::quoted(weights_path) << " -o "
          << std::quoted(path);
  // NOLINTNEXTLINE(bugprone-command-processor): the command is the build's own
  if (std::system(command.str().c_str()) != 0) throw std::runtime_error(command.str() + " failed");
  std::ostringstream contents;
  contents << std::ifstream(path, std::ios::binary).rdbuf();
  bytes = contents.str();
}

const Model& Model::get() {
  static const Model model;
  return model;
}

Client::Client(const Engine& engine)
    : options{.threads = kThreads,
              .variant = engine.is_portable ? "portable" : nullptr,
              .loader = engine.loader} {}

tenon_status* Client::create_weights() { return make(weights, tenon_weights_create); }

tenon_status* Client::add_weights() {
  options.weights = weights.get();
  return tenon_weights_add_file(weights.get(), Model::get().weights_path.c_str());
}

tenon_status* Client::load(Source source) {
  const Model& model = Model::get();
  tenon_status* status = make(module, [&](tenon_module** made) {
    return source == Source::File
               ? tenon_module_load_file(model.path.c_str(), &options, made)
               : tenon_module_load_memory(model.bytes.data(), model.bytes.size(), &options, made);
  });
  if (status == nullptr && options.variant == nullptr) {
    const tenon_module_info& info = *tenon_module_get_info(module.get());
    EXPECT_STRNE(info.variants[info.selected_variant].name, "portable");
  }
  return status;
}

tenon_status* Client::create_context(const tenon_module* of) {
  calls = 0;
  return make(context, [&](tenon_context** made) { return tenon_context_create(of, made); });
}

tenon_status* Client::call(int64_t rows) {
  // Each row of the input picks one row of the weight's square.
  for (std::vector<float>* matrix : {&x_, &y_, &expected_}) matrix->assign(rows * kWidth, 0);
  for (int64_t row = 0; row < rows; ++row) {
    const int64_t picked = (row + calls) % kWidth;
    x_[row * kWidth + picked] = scale;
    for (int64_t i = 0; i < kWidth; ++i) {
      expected_[row * kWidth + i] = scale * kWeightSquared[picked * kWidth + i];
    }
  }

  std::array<int32_t, kFactors.size()> total{};
  const std::array shape = {rows, kWidth};
  const tenon_tensor input = {"f32", shape.size(), shape.data(), x_.data()};
  const tenon_buffer results[] = {{y_.data(), y_.size() * sizeof(float)}, {&total, sizeof total}};
  std::atomic_ref(is_in_call).store(true, std::memory_order_relaxed);
  tenon_status* status = tenon_context_call(context.get(), 0, &input, 1, results, 2);
  std::atomic_ref(is_in_call).store(false, std::memory_order_relaxed);
  if (status != nullptr) return status;

  ++calls;
  EXPECT_EQ(y_, expected_);
  for (int i = 0; i < total.size(); ++i) {
    EXPECT_EQ(total[i], kInitialTotal + calls * kFactors[i] * (1 + i * kTableStride));
  }
  return nullptr;
}

void Client::open(Source source) {
  EXPECT_EQ(message(create_weights()), "");
  EXPECT_EQ(message(add_weights()), "");
  EXPECT_EQ(message(load(source)), "");
  EXPECT_EQ(message(create_context(module.get())), "");
}

}  // namespace tenon::runtime
