#pragma once

#include <memory>

#include "member/common/metrics/page.h"
#include "member/diagnosis/call_recorder.h"
#include "member/service/watch_service.h"

namespace quorate::service {

// A recorder that names callers as the host's store does.
std::shared_ptr<diagnosis::CallRecorder> NewCallRecorder(const host::Host& host,
                                                         const diagnosis::Thresholds& thresholds);

// Serves quorate.admin.v1.Diagnosis. The references must outlive the router.
void AddDiagnosisService(rpc::Router& router, const Watches& watches,
                         const diagnosis::CallRecorder& recorder);

void ReportSlowRequests(const diagnosis::CallRecorder& recorder, metrics::Page& page);

}  // namespace quorate::service
