#include "tfc/files.h"

#include <iterator>
#include <nlohmann/json.hpp>

#include "bindings/groups.h"
#include "bindings/sparse_value.h"
#include "bindings/table_value.h"
#include "frontend/script/syntax/source.h"
#include "frontend/script/values/bounds.h"
#include "frontend/script/values/dict.h"
#include "frontend/script/values/nest.h"
#include "runtime/files/disk.h"
#include "tfc/creation.h"

namespace tfc::script {
namespace {

using Json = nlohmann::json;

Value call_load(const std::string& path, std::optional<DType> dtype) {
  if (is_matrix_market(path)) {
    const MatrixFile file = load_matrix_market(path, dtype);
    if (!file.is_sparse()) return file.values;
    return sparse_value(sparse::from_entries(file.rows, file.columns, file.values, file.shape));
  }
  if (!holds_named_tensors(path)) return dtype ? load(path, *dtype) : load(path);
  const NamedTensors tensors = dtype ? load_named(path, *dtype) : load_named(path);
  return dict_of({tensors.begin(), tensors.end()});
}

TableFileOptions table_options(const Value& columns, const Value& separator, const Value& header) {
  TableFileOptions options;
  if (!columns.is_none()) {
    if (!columns.is_sequence()) columns.mismatch("a list of names");
    options.columns.emplace();
    for (const Value& name : columns.items()) options.columns->push_back(name.text());
  }
  if (!separator.is_none()) {
    if (separator.text().size() != 1) separator.mismatch("one ASCII character");
    options.separator = separator.text()[0];
  }
  if (!header.is_none()) {
    // Numbers are refused, since header=0 means "no header" here but "the header is row 0" in pandas.
    if (header.kind() != Value::Kind::boolean) header.mismatch("True, False or None");
    options.header = header.truth();
  }
  return options;
}

Value call_load_table(const std::string& path, const Value& columns, const Value& separator, const Value& header) {
  TableFile file = load_table(path, table_options(columns, separator, header));
  const auto labels = std::make_shared<Dict>();
  const auto table = std::make_shared<TableValue>(labels);
  for (const std::string& name : file.names) {
    table->set_item(name, file[name]);
    if (auto words = file.labels.extract(name))
      labels->set_item(name,
                       list_of({std::move_iterator(words.mapped().begin()), std::move_iterator(words.mapped().end())}));
  }
  return table;
}

Value call_load_sound(const std::string& path, std::optional<DType> dtype) {
  const SoundFile sound = load_sound(path, dtype);
  return tuple_of({sound.samples, sound.rate});
}

void call_save(const std::string& file, const Value& x) {
  if (x.as<Dict>() || (x.is_sequence() && holds_named_tensors(file))) {
    NamedTensors tensors;
    each_with_path(x, [&](const std::string& path, const Value& leaf) {
      if (!tensors.emplace(path, leaf.tensor()).second) fail("two tensors would both be saved as '{}'", path);
    });
    save(file, tensors);
  } else {
    save(file, x.tensor());
  }
}

/// Gives what `use` makes of the file's bytes, with the file's name in its errors.
Value with_file(const std::string& path, size_t most_bytes, FunctionRef<Value(const std::string&)> use) {
  try {
    const std::string bytes = files::read_file(path, most_bytes);
    if (bytes.size() > most_bytes) fail("it is larger than the {} MiB that text may be", most_bytes >> 20);
    return use(bytes);
  } catch (const Error& error) {
    fail("cannot read '{}': {}", path, error.message());
  } catch (const Json::exception& error) {
    // The JSON library's messages begin with a code in brackets.
    const std::string_view message = error.what();
    fail("cannot read '{}': {}", path, message.substr(message.find("] ") + 2));
  }
}

Value call_read_bytes(const std::string& path) {
  return with_file(path, SIZE_MAX,
                   [](const std::string& bytes) -> Value { return from_host(bytes.data(), u8, {std::ssize(bytes)}); });
}

Value call_read_text(const std::string& path) {
  return with_file(path, most_text_bytes, [](const std::string& bytes) -> Value {
    std::ignore = Json(bytes).dump();  // It fails on what is not UTF-8.
    return with_plain_lines(bytes);
  });
}

Value call_decode(const Tensor& encoded) {
  const std::vector<uint8_t> bytes = encoded.astype(u8).to_vector<uint8_t>();
  const Json text = std::string(bytes.begin(), bytes.end());
  // A round trip through JSON replaces whatever is not UTF-8.
  return Json::parse(text.dump(-1, ' ', false, Json::error_handler_t::replace)).get<std::string>();
}

/// Makes values as the parser meets them, so that dicts keep their order and limits are met early.
class NestBuilder final : public Json::json_sax_t {
 public:
  Value result;

  bool null() override { return add({}); }
  bool boolean(bool truth) override { return add(truth); }
  bool number_integer(int64_t number) override { return add(number); }
  bool number_unsigned(uint64_t number) override { return add(number); }
  bool number_float(double number, const std::string& spelling) override {
    if (spelling.find_first_not_of("-0123456789") == std::string::npos)
      fail("the integer {} has more than 64 bits", spelling);
    return add(number);
  }
  bool string(std::string& text) override { return add(std::move(text)); }
  bool binary(Json::binary_t&) override { return false; }
  bool key(std::string& name) override {
    key_ = std::move(name);
    return true;
  }
  bool start_object(size_t) override { return open(make<Dict>()); }
  bool start_array(size_t) override { return open(list_of({})); }
  bool end_object() override { return close(); }
  bool end_array() override { return close(); }
  bool parse_error(size_t, const std::string&, const Json::exception& error) override { throw error; }

 private:
  bool add(const Value& value) {
    if (open_.empty()) {
      result = value;
    } else if (Dict* dict = open_.back().as<Dict>()) {
      if (dict->contains(key_)) fail("an object has the key {} twice", key_.repr());
      dict->set_item(key_, value);
    } else {
      open_.back().as<Sequence>()->append(value);
    }
    return true;
  }
  bool open(const Value& container) {
    if (open_.size() == most_value_depth) fail("it nests more than {} deep", most_value_depth);
    add(container);
    open_.push_back(container);
    return true;
  }
  bool close() {
    open_.pop_back();
    return true;
  }

  Values open_;
  Value key_;
};

Value call_read_json(const std::string& path) {
  return with_file(path, most_text_bytes, [](const std::string& bytes) {
    NestBuilder builder;
    Json::sax_parse(bytes, &builder);
    return builder.result;
  });
}

const Binding file_functions[] = {
    {"load(path, dtype=None)",
     "The tensor in a .npy, IDX, .csv, .tsv, .png, .jpg or .wav file, a dict of those in a .npz, .safetensors or "
     ".index.json file, or the sparse or dense matrix in a .mtx file.",
     call_load},
    {"load_table(path, columns: Sequence[str] | None=None, separator: str | None=None, header: bool | None=None) "
     "-> Table",
     "A dict of the columns of a table such as CSV. Missing cells are NaN, ISO dates are seconds since 1970, and text "
     "is codes, whose words are in `table.labels[name]`.",
     call_load_table},
    {"load_sound(path, dtype=None) -> tuple[Tensor, int]",
     "The samples of a WAV file, from -1 to 1, and how many frames make a second.", call_load_sound},
    {"save(path, x: Nest)",
     "Writes a tensor, or a nest of them to .npz or .safetensors, in the format that the extension names.", call_save},
    {"read_text(path) -> str", "The text of a UTF-8 file, with a line feed for each line end.", call_read_text},
    {"read_bytes(path) -> Tensor", "The bytes of a file, as a vector of u8.", call_read_bytes},
    {"read_json(path)", "The dicts, lists, strings and numbers of a JSON file.", call_read_json},
    {"decode(bytes) -> str", "The text that these UTF-8 bytes spell, with a replacement mark where they spell none.",
     call_decode},
};

}  // namespace

void add_files(Library& library) { library.add("files", file_functions); }

}  // namespace tfc::script
