#include "frontend/export/stored_arrays.h"

#include "frontend/dsl/distributed/ranks.h"
#include "runtime/files/formats.h"

namespace tfc::detail {
namespace {

/// Code reaches its data by signed offsets of 32 bits. This leaves the rest of a program 47 MB.
constexpr size_t most_bytes_in_object = 2'100'000'000;

const void* identity_of(const Trace::Source& source) {
  return source.variable ? source.variable.get() : static_cast<const void*>(&Access::state(source.frozen));
}

}  // namespace

StoredArrays::StoredArrays(const std::vector<TracedEntry>& entries, const std::map<std::string, Variable>& state)
    : entries_(entries) {
  std::map<const void*, std::string> names;
  for (const auto& [name, variable] : state) {
    if (name.empty() || name.starts_with("unnamed.") || name.find('\0') != std::string::npos)
      fail("state cannot have the name '{}'", name);
    names.try_emplace(variable.identity(), name);
  }
  for (const TracedEntry& entry : entries)
    for (const Coverage::Part& part : entry.parts)
      for (const Trace::Source& source : part.trace.sources)
        if (source.variable || source.frozen.defined()) add(source, names);
}

void StoredArrays::add(const Trace::Source& source, const std::map<const void*, std::string>& names) {
  if (!indices_.try_emplace(identity_of(source), records_.size()).second) return;
  const rt::Array& array = arrays_.emplace_back(source.variable ? source.variable->array : array_of(source.frozen));
  rt::Manifest::Stored& record = records_.emplace_back(rt::Manifest::Stored{"", array.dtype, array.shape, 0});
  if (!source.variable) return;
  const auto name = names.find(identity_of(source));
  if (holds_rank(*source.variable)) {
    record.name = rt::rank_state_name;
  } else {
    record.name = name != names.end() ? name->second : fmt::format("unnamed.{}", unnamed_++);
  }
  record.is_resizable = is_resizable(*source.variable);
}

int StoredArrays::index_of(const Trace::Source& source) const { return indices_.at(identity_of(source)); }

bool StoredArrays::is_resizable(const Cell& variable) const {
  for (const TracedEntry& entry : entries_)
    for (const Coverage::Part& part : entry.parts)
      if (part.trace.resizes(variable)) return true;
  return false;
}

std::vector<rt::Manifest::Stored> StoredArrays::copy_into(std::string& data) const {
  size_t bytes = 0;
  for (const rt::Array& array : arrays_) bytes += array.bytes() + rt::data_alignment;
  if (bytes > most_bytes_in_object)
    fail(
        "the constants and the state take {:.1f} GB, and an object of more than {:.1f} GB cannot be linked; keep them "
        "in a file, with --weights FILE or the option `weights`",
        1e-9 * static_cast<double>(bytes), 1e-9 * most_bytes_in_object);
  data.reserve(data.size() + bytes);
  std::vector<rt::Manifest::Stored> records = records_;
  for (size_t i = 0; i < records.size(); ++i) {
    records[i].offset = reserve_data(data, arrays_[i].bytes());
    arrays_[i].download(data.data() + records[i].offset);
  }
  return records;
}

std::vector<rt::Manifest::Stored> StoredArrays::records_for_file() const {
  std::vector<rt::Manifest::Stored> records = records_;
  int constants = 0;
  for (rt::Manifest::Stored& record : records)
    record.key = record.name.empty() ? fmt::format("unnamed.constant.{}", constants++) : record.name;
  return records;
}

void StoredArrays::save(const std::string& path) const {
  const std::vector<rt::Manifest::Stored> records = records_for_file();
  files::NamedArrays named;
  // The format has no c128, so that is pairs of f64.
  for (size_t i = 0; i < records.size(); ++i)
    named[records[i].key] = arrays_[i].dtype == c128 ? rt::with_real_dtype(arrays_[i]) : arrays_[i];
  files::save_safetensors(path, named);
}

int64_t reserve_data(std::string& data, size_t bytes) {
  const size_t offset = (data.size() + rt::data_alignment - 1) / rt::data_alignment * rt::data_alignment;
  data.resize(offset + bytes);
  return static_cast<int64_t>(offset);
}

}  // namespace tfc::detail
