#include "testsuite/adapters/c/form.h"

#include <algorithm>
#include <stdexcept>

#include "absl/strings/numbers.h"

namespace rondel::suite {
namespace {

// Takes one expression off the front of `rest`.
Form Take(std::string_view& rest) {
  Form form;
  if (rest.starts_with('(')) {
    rest.remove_prefix(1);
    while (!rest.starts_with(')')) form.items.push_back(Take(rest));
    rest.remove_prefix(1);
  } else if (rest.starts_with('"')) {
    form.kind = Form::Kind::kString;
    form.text = rest.substr(1, rest.find('"', 1) - 1);
    rest = rest.substr(form.text.size() + 2);
  } else {
    form.text = rest.substr(0, rest.find_first_of(" ()"));
    if (form.text.empty()) throw std::invalid_argument("the line ends inside a list");
    const bool is_integer = absl::SimpleAtoi(form.text, &form.integer);
    form.kind = is_integer ? Form::Kind::kInteger : Form::Kind::kWord;
    rest.remove_prefix(form.text.size());
  }
  rest.remove_prefix(std::min(rest.find_first_not_of(' '), rest.size()));
  return form;
}

}  // namespace

Form Parse(std::string_view text) { return Take(text); }

}  // namespace rondel::suite
