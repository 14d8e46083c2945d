// quorate-proxy, which `quorate grpc-proxy` runs in its place.
#include "member/common/flags/program.h"
#include "member/proxy/flags.h"

namespace quorate::proxy {
namespace {

absl::Status RunCommand(const Command& command) {
  if (command.show_help) {
    fmt::print("{}", Usage());
    return absl::OkStatus();
  }
  SetLogLevel(command.log_level);
  QUORATE_RETURN_IF_ERROR(SetLogOutput(command.log_format, {"stderr"}));
  flags::LogWarnings(command.warnings);
  return Run(command.options);
}

absl::StatusOr<Command> ReadOwnCommand(std::span<const std::string_view> arguments) {
  QUORATE_ASSIGN_OR_RETURN(const flags::Memory memory, flags::ReadOwnMemory());
  return ReadCommand(arguments, memory);
}

}  // namespace
}  // namespace quorate::proxy

int main(int argc, char** argv) {
  const std::vector<std::string_view> arguments(argv + 1, argv + argc);
  return quorate::flags::RunCommand(quorate::proxy::ReadOwnCommand(arguments),
                                    quorate::proxy::RunCommand);
}
