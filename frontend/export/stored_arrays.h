#pragma once

// The constants and variables that an object's functions capture, each once. They go into the object's data, or into a
// file of weights.

#include "frontend/export/traced_entry.h"
#include "runtime/model/image.h"

namespace tfc::detail {

class StoredArrays {
 public:
  /// `state` names variables.
  StoredArrays(const std::vector<TracedEntry>& entries, const std::map<std::string, Variable>& state);

  /// The index of a captured tensor or variable among the manifest's records.
  int index_of(const Trace::Source& source) const;
  /// Whether any function may leave it with other sizes.
  bool is_resizable(const Cell& variable) const;

  /// Appends the arrays to the data, and gives their records. Fails if no linker would take that much.
  std::vector<rt::Manifest::Stored> copy_into(std::string& data) const;
  /// The records of an object whose arrays `save` writes.
  std::vector<rt::Manifest::Stored> records_for_file() const;
  void save(const std::string& path) const;

 private:
  void add(const Trace::Source& source, const std::map<const void*, std::string>& names);

  const std::vector<TracedEntry>& entries_;
  std::vector<rt::Manifest::Stored> records_;
  std::vector<rt::Array> arrays_;  ///< For each record.
  std::map<const void*, int> indices_;
  int unnamed_ = 0;
};

/// Makes room at the end of an object's data, and gives its offset.
int64_t reserve_data(std::string& data, size_t bytes);

}  // namespace tfc::detail
