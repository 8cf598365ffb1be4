// A damaged module is refused. Checksums or zeros cover every byte, so none gets as far as running.
#include <random>
#include <set>

#include "runtime/abi/module_format.h"
#include "tests/robustness/model.h"
#include "tests/robustness/process.h"
#include "tests/robustness/requests.h"

namespace tenon::runtime {
namespace {

constexpr int kSeededPlaces = 1000;

class Damage : public EngineTest {
 protected:
  // Each byte of the header, the last byte, and distinct others at random.
  std::vector<size_t> places() {
    std::set<size_t> chosen = {model_.bytes.size() - 1};
    for (size_t at = 0; at < sizeof(format::Header); ++at) chosen.insert(at);
    const size_t wanted = chosen.size() + kSeededPlaces;
    while (chosen.size() < wanted) chosen.insert(random_() % model_.bytes.size());
    return {chosen.begin(), chosen.end()};
  }

  void expect_each_refused(const std::function<void(std::string& bytes, size_t at)>& damage) {
    Client client(GetParam());
    client.open();
    const Holdings before = Holdings::now();
    for (const size_t at : places()) {
      SCOPED_TRACE("at byte " + std::to_string(at));
      std::string bytes = model_.bytes;
      damage(bytes, at);
      const std::string path = model_.folder.write("damaged.tenon", bytes);
      tenon_module* module = nullptr;
      expect_refusal(tenon_module_load_file(path.c_str(), &client.options, &module));
      expect_refusal(
          tenon_module_load_memory(bytes.data(), bytes.size(), &client.options, &module));
      std::filesystem::remove(path);  // overwriting a file makes ext4 flush it
      if (HasFailure()) return;
    }
    EXPECT_EQ(Holdings::now(), before);
    EXPECT_EQ(message(client.call(kManyRows)), "");
  }

  static void expect_refusal(tenon_status* status) {
    EXPECT_EQ(tenon_status_code(status), TENON_INVALID_FILE);
    EXPECT_THAT(message(status), testing::ContainsRegex("damaged|not a Tenon module"));
  }

  std::mt19937 random_{1};
};

TEST_P(Damage, ATruncatedModuleIsRefused) {
  in_child([&] { expect_each_refused([](std::string& bytes, size_t at) { bytes.resize(at); }); });
}

TEST_P(Damage, AModuleWithAFlippedByteIsRefused) {
  const auto flip = [&](std::string& bytes, size_t at) { bytes[at] ^= 1 + random_() % 255; };
  in_child([&] { expect_each_refused(flip); });
}

TENON_FOR_EACH_ENGINE(Damage);

}  // namespace
}  // namespace tenon::runtime
