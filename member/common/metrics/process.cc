#include "member/common/metrics/process.h"

#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "member/common/base/clock.h"

namespace quorate::metrics {
namespace {

const WallTime kStartTime = WallTime::clock::now();

// The file has pairs of lines: names, and then their values.
void ReportNetwork(Page& page) {
  std::ifstream file("/proc/self/net/netstat");
  for (std::string names, values; std::getline(file, names) && std::getline(file, values);) {
    if (!names.starts_with("IpExt:")) continue;
    std::istringstream name_words(names);
    std::istringstream value_words(values.substr(values.find(':') + 1));
    std::string name;
    name_words >> name;
    for (double value = 0; name_words >> name && value_words >> value;) {
      if (name == "InOctets") {
        page.Counter("process_network_receive_bytes_total",
                     "Bytes received in the process's network namespace.", value);
      } else if (name == "OutOctets") {
        page.Counter("process_network_transmit_bytes_total",
                     "Bytes sent in the process's network namespace.", value);
      }
    }
  }
}

}  // namespace

void ReportProcess(Page& page) {
  page.Gauge("process_start_time_seconds", "When the process started, since 1970.",
             Seconds(kStartTime.time_since_epoch()));
  timespec cpu{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  page.Counter("process_cpu_seconds_total", "User and system CPU time.",
               Seconds(std::chrono::seconds(cpu.tv_sec) + Duration(cpu.tv_nsec)));
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  page.Gauge("process_max_fds", "The limit on open files.", files.rlim_cur);
  page.Gauge("os_fd_limit", "The limit on open files.", files.rlim_cur);
  rlimit memory{};
  getrlimit(RLIMIT_AS, &memory);
  page.Gauge("process_virtual_memory_max_bytes", "The limit on virtual memory.", memory.rlim_cur);

  // These need a file descriptor, and are left out when none is available.
  double virtual_pages = 0;
  double resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> virtual_pages >> resident_pages) {
    page.Gauge("process_virtual_memory_bytes", "Virtual memory.", virtual_pages * getpagesize());
    page.Gauge("process_resident_memory_bytes", "Resident memory.", resident_pages * getpagesize());
  }
  ReportNetwork(page);
  std::error_code error;
  const std::filesystem::directory_iterator descriptors("/proc/self/fd", error);
  if (error) return;
  const auto open = std::distance(descriptors, {});
  for (const char* name : {"process_open_fds", "os_fd_used"}) page.Gauge(name, "Open files.", open);
}

}  // namespace quorate::metrics
