// Safetensors files, and indexes of them.
#include "tests/runtime/harness.h"

namespace tenon::runtime {
namespace {

using testing::HasSubstr;

std::string framed(const std::string& header, const std::string& data = "abcdefgh") {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

const std::string kTwoTensors = framed(R"({"__metadata__": {"a": "}", "b": [null, -1.5e3]},
  "\u00e9\ud83d\ude00\"": {"shape": [2, 1], "data_offsets": [4, 8], "dtype": "BF16"},
  "a": {"dtype": "I32", "shape": [], "data_offsets": [0, 4]}}  )");

class Safetensors : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(message(tenon_weights_create(&weights_)), ""); }
  void TearDown() override { tenon_weights_free(weights_); }

  std::string add(const std::string& contents, const std::string& name = "w") {
    return message(tenon_weights_add_file(weights_, folder_.write(name, contents).c_str()));
  }

  ScratchFolder folder_;
  tenon_weights* weights_ = nullptr;
};

TEST_F(Safetensors, TensorsAreListedByNameAndRead) {
  ASSERT_EQ(add(kTwoTensors), "");
  ASSERT_EQ(tenon_weights_count(weights_), 2);
  const tenon_weight_info second = tenon_weights_info(weights_, 1);
  EXPECT_STREQ(second.name, "é😀\"");
  EXPECT_STREQ(second.dtype, "bf16");
  EXPECT_THAT(std::vector(second.shape, second.shape + second.rank), testing::ElementsAre(2, 1));
  std::string data(4, ' ');
  EXPECT_EQ(message(tenon_weights_read(weights_, second.name, data.data(), 4)), "");
  EXPECT_EQ(data, "efgh");
  EXPECT_THAT(message(tenon_weights_read(weights_, "a", data.data(), 3)), HasSubstr("no weight"));
}

TEST_F(Safetensors, MetadataAndUnknownFieldsMayHoldAnything) {
  const std::string tensor = R"("a": {"dtype": "I64", "shape": [], "data_offsets": [0, 8], "x": )";
  for (const std::string value :
       {"null", "[]", R"(["tenon.packed"])", R"({"shape": [1, {"dtype": "F32"}]})",
        "18446744073709551616", "1e-2147483649", "NaN", "-Infinity", "\"caf\xE9\""}) {
    TearDown();
    SetUp();
    ASSERT_EQ(add(framed("{\"__metadata__\": " + value + ", " + tensor + value + "}}")), "")
        << value;
    EXPECT_STREQ(tenon_weights_info(weights_, 0).dtype, "i64");
  }
}

TEST_F(Safetensors, NothingMayHideBehindAZeroInTheHeader) {
  EXPECT_THAT(add(framed(std::string("{}\0{}", 5))), HasSubstr("malformed JSON at byte 10"));
}

TEST_F(Safetensors, TensorsMayNotShareBytes) {
  EXPECT_THAT(add(framed(R"({"a": {"dtype": "I8", "shape": [6], "data_offsets": [0, 6]},
                             "b": {"dtype": "I8", "shape": [3], "data_offsets": [5, 8]}})")),
              HasSubstr("'a' and 'b' overlap"));
}

TEST_F(Safetensors, AnIndexThatFailsAddsNothing) {
  folder_.write("one", kTwoTensors);
  EXPECT_THAT(add(R"({"weight_map": {"a": "one", "b": "two"}})"), HasSubstr("two: cannot open"));
  EXPECT_THAT(add(R"({"weight_map": {"a": "one", "b": "one"}})"), HasSubstr("puts 'b' in one"));
  EXPECT_THAT(add(R"({"weight_map": {"a": "x/../../one"}})"), HasSubstr("outside its folder"));
  EXPECT_THAT(add(R"({"weight_map": {"a": 1}})"), HasSubstr("must map tensors' names"));
  EXPECT_THAT(add(R"({"weight_map": ["one"]})"), HasSubstr("must map tensors' names"));
  EXPECT_THAT(add("\xEF\xBB\xBF{\"weight_map\" 1}"), HasSubstr("malformed JSON at byte 17"));
  EXPECT_EQ(tenon_weights_count(weights_), 0);
  EXPECT_EQ(add("\xEF\xBB\xBF"
                R"({"metadata": {}, "weight_map": {"a": "one"}})"),
            "");
  EXPECT_EQ(tenon_weights_count(weights_), 2);
}

TEST_F(Safetensors, APackedFileFromALaterVersionIsRefusedByNumber) {
  EXPECT_THAT(add(framed(R"({"__metadata__": {"tenon.packed": "7"}})")),
              HasSubstr("format version 7"));
}

TEST_F(Safetensors, AnUnknownTypeIsNoErrorUntilItIsNeeded) {
  ASSERT_EQ(add(framed(R"({"a":{"dtype":"F3","shape":[21],"data_offsets":[0,8]}})")), "");
  EXPECT_STREQ(tenon_weights_info(weights_, 0).dtype, "F3");
}

TEST_F(Safetensors, ABadEntryIsExplained) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {R"("shape":[2])", "lacks"},
      {R"("shape":[2],"data_offsets":[8,0])", "lacks"},
      {R"("shape":[2],"data_offsets":[0,4,8])", "lacks"},
      {R"("shape":[3],"data_offsets":[0,8])", "does not fit its type, f32[3]"},
      {R"("shape":[4611686018427387906],"data_offsets":[0,8])", "does not fit"},
      {R"("shape":[2],"data_offsets":[4,12])", "cut short"},
      {R"("shape":[-2],"data_offsets":[0,8])", "malformed"},
      {R"("shape":[99999999999999999999],"data_offsets":[0,8])", "malformed"},
      {R"("shape":[2.0],"data_offsets":[0,8])", "tensor 'a' is malformed: its shape"},
      {R"("shape":[[2]],"data_offsets":[0,8])", "tensor 'a' is malformed: its shape"},
      {R"("shape":[2],"data_offsets":{"from":0,"to":8})", "malformed: its data_offsets"},
      {R"("shape":2,"data_offsets":[0,8])", "lacks"},
      {R"("shape":[2] "data_offsets":[0,8])", "malformed JSON at byte 40: Missing a comma"},
      {R"("deep":)" + std::string(100'000, '['), "nests too deeply"},
  };
  for (const auto& [fields, phrase] : cases) {
    EXPECT_THAT(add(framed(R"({"a":{"dtype":"F32",)" + fields + "}}")), HasSubstr(phrase));
  }
}

TEST_F(Safetensors, AFailureAddsNothing) {
  for (size_t length = 0; length < kTwoTensors.size(); ++length) {
    EXPECT_NE(add(kTwoTensors.substr(0, length)), "") << length;
  }
  EXPECT_EQ(tenon_weights_count(weights_), 0);
  ASSERT_EQ(add(kTwoTensors), "");
  EXPECT_THAT(add(kTwoTensors, "again"), HasSubstr("'a' is given twice"));
  EXPECT_EQ(tenon_weights_count(weights_), 2);
}

TEST_F(Safetensors, AFileThatShrinksAfterItIsOpenedIsAnError) {
  ASSERT_EQ(add(kTwoTensors), "");
  folder_.write("w", "");
  int32_t data = 0;
  EXPECT_THAT(message(tenon_weights_read(weights_, "a", &data, 4)), HasSubstr("shrank"));
}

}  // namespace
}  // namespace tenon::runtime
