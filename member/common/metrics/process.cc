#include "member/common/metrics/process.h"

#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "member/common/base/clock.h"

namespace quorate::metrics {
namespace {

const WallTime kStartTime = WallTime::clock::now();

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

  // These need a file descriptor, and are left out when none is available.
  double virtual_pages = 0;
  double resident_pages = 0;
  if (std::ifstream("/proc/self/statm") >> virtual_pages >> resident_pages) {
    page.Gauge("process_virtual_memory_bytes", "Virtual memory.", virtual_pages * getpagesize());
    page.Gauge("process_resident_memory_bytes", "Resident memory.", resident_pages * getpagesize());
  }
  std::error_code error;
  const std::filesystem::directory_iterator descriptors("/proc/self/fd", error);
  if (!error) page.Gauge("process_open_fds", "Open files.", std::distance(descriptors, {}));
}

}  // namespace quorate::metrics
