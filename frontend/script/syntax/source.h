#pragma once

// The text of scripts, and messages that point into it.

#include <string>
#include <vector>

#include "tfc/error.h"

namespace tfc::script {

struct Source {
  const char* name;        ///< As `Location::file` has it.
  std::string text;        ///< With no byte order mark, and lines that end in "\n".
  bool is_python = false;  ///< Python has parsed it too, so whatever is not ASCII outside strings is part of a name.
};

/// Without a byte order mark, and with "\n" for each line end.
std::string with_plain_lines(std::string_view text);

/// Keeps the text for as long as the process lives, since compiled code can fail long after its script has ended.
const Source& add_source(std::string_view name, std::string_view text);
const Source& read_source(const std::string& path);

/// One line, or nothing if `where` is not in a script.
std::string source_line(Location where);

/// The error's message, and for a place in a script that line with the expression underlined.
std::string show_error(const Error& error);

/// "; did you mean 'x'?", or nothing if no candidate is near.
std::string suggestion(std::string_view name, const std::vector<std::string>& candidates);

}  // namespace tfc::script
