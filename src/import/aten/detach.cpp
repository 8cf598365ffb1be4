#include "import/aten/detach.h"

#include <algorithm>

#include "import/aten/program.h"

namespace tenon::aten {
namespace {

// Smaller ones are constants, which fold into the code.
constexpr int64_t kFewestWeightFloats = 16;
constexpr int64_t kFewestWeightIntegers = 4096;

// torch.export.save calls its program "model". Other tools may write several.
std::string name_of_model(const Files& files) {
  constexpr std::string_view kFolder = "models/", kSuffix = ".json";
  std::vector<std::string> names;
  for (const auto& [path, contents] : files) {
    if (path.starts_with(kFolder) && path.ends_with(kSuffix))
      names.push_back(path.substr(kFolder.size(), path.size() - kFolder.size() - kSuffix.size()));
  }
  if (names.size() == 1) return names[0];
  if (std::ranges::count(names, "model") > 0) return "model";
  if (!names.empty()) {
    fail({}, "the archive holds the programs {}; save each by itself, and name it as NAME=FILE",
         fmt::join(names, ", "));
  }
  const auto is_compiled = [](const auto& file) { return file.first.starts_with("data/aoti"); };
  if (std::ranges::none_of(files, is_compiled)) fail({}, "the .pt2 archive holds no program");
  fail({},
       "expected a program, found a package of AOTInductor, which holds machine code and no graph; "
       "write the ExportedProgram itself with torch.export.save");
}

std::string_view file_at(const Files& files, const std::string& path) {
  const auto found = files.find(path);
  if (found == files.end()) fail({}, "the .pt2 archive is damaged: it lacks {}", path);
  return found->second;
}

// Each one's `bytes` are those of its whole storage.
syntax::StoredTensors list_tensors(const Files& files, const std::string& model) {
  if (files.contains("byteorder") && files.at("byteorder") != "little")
    fail({}, "the .pt2 archive was saved on a big-endian machine");
  if (files.contains(fmt::format("data/weights/{}.pt", model))) {
    fail({},
         "the weights are pickled, as PyTorch 2.8 saves them; load the archive with PyTorch 2.9 or "
         "later, and save it again");
  }
  syntax::StoredTensors all;
  for (const char* kind : {"weights", "constants"}) {
    const std::string folder = fmt::format("data/{}/", kind);
    const std::string list = fmt::format("{}{}_{}_config.json", folder, model, kind);
    for (auto [name, tensor] : syntax::read_tensor_list(file_at(files, list))) {
      tensor.bytes = file_at(files, folder + tensor.file);
      all.emplace(name, std::move(tensor));
    }
  }
  return all;
}

std::string_view bytes_in_storage(const std::string& name, const StoredForm& form,
                                  std::string_view storage) {
  if (storage.empty() && form.bytes > 0)
    fail({}, "the tensor '{}' has no data; export a model that is not on the meta device", name);
  if (form.bytes > std::ssize(storage) - form.first_byte)
    fail({}, "the tensor '{}' reaches beyond the {} bytes of its storage", name, storage.size());
  return storage.substr(form.first_byte, form.bytes);
}

bool is_read(const syntax::Graph& graph, const std::string& input) {
  const auto is_it = [&](const syntax::Argument* each) { return each->text == input; };
  return std::ranges::count(graph.outputs, input, &syntax::Argument::text) > 0 ||
         std::ranges::any_of(graph.nodes, [&](const syntax::Node& node) {
           return std::ranges::any_of(syntax::operands(node), is_it);
         });
}

// State is a copy, so nothing else may count on seeing it change.
void require_alone(const std::string& state, const syntax::Program& program,
                   const syntax::StoredTensors& tensors) {
  const std::string_view own = tensors.at(state).bytes;
  for (size_t i = 0; i < program.inputs.size(); ++i) {
    const auto& [kind, name] = program.inputs[i];
    if (kind != syntax::Role::Stored || name == state) continue;
    const std::string_view other = tensors.at(name).bytes;
    if (std::less()(own.data(), other.data() + other.size()) &&
        std::less()(other.data(), own.data() + own.size()) &&
        is_read(program.graph, program.graph.inputs[i].text))
      fail({}, "the program updates '{}', which shares memory with '{}'", state, name);
  }
}

bool is_worth_keeping(const StoredForm& form) {
  return form.bytes / form.element.bytes() >=
         (form.element.is_float() ? kFewestWeightFloats : kFewestWeightIntegers);
}

}  // namespace

std::string detach_weights(const Files& files, const OpTable& ops, const WeightKeeper& keep) {
  const std::string model = name_of_model(files);
  const std::string_view json = file_at(files, fmt::format("models/{}.json", model));
  const syntax::StoredTensors saved = list_tensors(files, model);
  const syntax::Program program = syntax::read_program(json);
  const std::set<std::string> updated = survey(program, ops).updated;

  syntax::StoredTensors used;
  for (const syntax::Role& role : program.inputs) {
    if (role.kind != syntax::Role::Stored) continue;
    const std::string& name = role.name;
    if (!saved.contains(name)) fail({}, "the archive lacks the tensor '{}'", name);
    syntax::StoredTensor& tensor = used[name] = saved.at(name);
    if (tensor.is_pickled) {
      fail({},
           "'{}' is a subclass of Tensor, which PyTorch pickles and Tenon never unpickles; make it "
           "a plain tensor before exporting",
           name);
    }
    tensor.bytes = bytes_in_storage(name, StoredForm(name, tensor.type), tensor.bytes);
    tensor.is_updated = updated.contains(name);
  }
  for (const std::string& name : updated) require_alone(name, program, used);

  // Tied weights are the same bytes, read in the same way.
  using Identity = std::tuple<const char*, std::string, std::vector<int64_t>>;
  std::map<Identity, std::optional<std::string>> kept;
  for (auto& [name, tensor] : used) {
    const StoredForm form(name, tensor.type);
    if (!keep || tensor.is_updated || !is_worth_keeping(form)) continue;
    const auto [weight, is_new] =
        kept.try_emplace({tensor.bytes.data(), to_string(form.element), form.shape});
    if (is_new) weight->second = keep(name, form, tensor.bytes);
    tensor.weight = weight->second;
    if (tensor.weight) tensor.bytes = {};
  }
  return syntax::write_with_tensors(json, used);
}

}  // namespace tenon::aten
