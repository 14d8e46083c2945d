#pragma once

#include <string>
#include <vector>

namespace quorate {

// A command line as CLI11's parser must be given it. CLI11 wants the words in reverse order, and
// would take the word after "--flag=" as the flag's value, even if that word is --dry-run.
inline std::vector<std::string> ForParser(const std::vector<std::string>& words) {
  std::vector<std::string> split;
  bool has_flags = true;
  for (const std::string& word : words) {
    has_flags = has_flags && word != "--";
    const bool empty_value =
        has_flags && word.starts_with("--") && word.find('=') == word.size() - 1;
    split.push_back(word.substr(0, word.size() - empty_value));
    if (empty_value) split.emplace_back();
  }
  return {split.rbegin(), split.rend()};
}

}  // namespace quorate
