#pragma once

// A cell of a table whose columns have kinds of their own.

#include <cstdint>
#include <string_view>

#include "runtime/files/tables/cells.h"

namespace tfc::files {

struct Field {
  enum class Kind : uint8_t {
    missing,
    mark,  ///< Such as a dash: missing among numbers, and a word among words.
    integer,
    long_integer,  ///< Of more than 64 bits.
    real,
    truth,
    date,
    word
  };

  Kind kind;
  Number number;  ///< NaN if it has no value.

  bool has_value() const { return kind != Kind::missing && kind != Kind::mark && kind != Kind::word; }
};

Field field_in(std::string_view cell, char separator);

}  // namespace tfc::files
