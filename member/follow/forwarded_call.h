// A client's write as a call to the source, and what the source's answer means.
#pragma once

#include "member/follow/source_client.h"

namespace quorate::follow {

// `command` must be one for which store::ChangesData is true.
Fetch<api::Result> SendToSource(SourceClient& source, const api::Command& command);

bool ChangesAccess(const api::Command& command);

// Whether the write has made a revision. If not, the result names another write's revision.
bool MadeRevision(const api::Result& result);

// Whether the error shows that the write has not happened and never will.
bool IsRefusal(const absl::Status& status);

// Whether it is the refusal of a source that is fenced.
bool IsFenceRefusal(const absl::Status& status);

}  // namespace quorate::follow
