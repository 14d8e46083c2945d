// check-history FILE: says whether a recorded history (text.h) is linearizable, and if not, why.
#include <fmt/format.h>

#include <fstream>

#include "tests/linearizability/check.h"
#include "tests/linearizability/text.h"

int main(int argc, char** argv) {
  using namespace quorate;
  std::ifstream file(argc == 2 ? argv[1] : "");
  if (!file) {
    fmt::print(stderr, "usage: check-history FILE, where FILE can be read\n");
    return 2;
  }
  const absl::StatusOr<linearizability::History> recorded = linearizability::Parse(file);
  const absl::Status verdict =
      recorded.ok() ? linearizability::Check(*recorded) : recorded.status();
  if (!verdict.ok()) {
    fmt::print(stderr, "{}\n", Message(verdict));
    return 1;
  }
  fmt::print("linearizable: {} operations, {} watches\n",
             recorded->operations.size() + recorded->calls.size(), recorded->watches.size());
}
