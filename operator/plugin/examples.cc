#include "operator/plugin/examples.h"

#include <fmt/format.h>

namespace quorate::plugin {

std::string ExamplesOf(std::string_view command) {
  constexpr std::string_view kExamples[] = {
      "status demo -n shop",
      "status demo --watch -v",
      "status -A",
      "history demo",
      "backups demo",
      "logs demo --tail 20",
      "logs demo demo-2 --previous",
      "etcdctl demo -- get --prefix /config/",
      "report demo --file report.tar.gz",
      "top demo --by prefix",
      "usage demo /tenants/",
      "log demo /shop/settings",
      "undelete demo /shop/ --prefix --time -10m --dry-run",
      "quota set demo --prefix /shop/ --bytes 500MiB",
      "quota set demo --name shop --requests-per-second 200",
      "quota list demo",
      "quota delete demo --prefix /shop/",
      "backup demo",
      "restore demo --time -10m",
      "restore demo --revision 912043",
      "recover demo",
      "replace demo demo-2",
      "move-leader demo demo-1",
      "restart demo",
      "rotate demo ca",
      "rotate demo root-password",
      "hibernate demo",
      "wake demo",
      "compact demo --revision 912000",
      "follow status demo",
      "follow promote demo",
  };
  std::string text = "Examples:\n";
  for (const std::string_view example : kExamples) {
    if (example.starts_with(fmt::format("{} ", command)))
      text += fmt::format("  kubectl quorate {}\n", example);
  }
  return text + "\n";
}

}  // namespace quorate::plugin
