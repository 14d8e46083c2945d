// A history as text. Keys, values and clients are words without any of . = @ [ ].
//
//   # client, called, returned, request -> revision, and a list for each step
//   c1 10 20 put a x -> 2 [ ]
//   c2 15 30 get a..c -> 2 [ a=x@2 ]
//   c1 21 40 if a@2 if b@0 delete a put b y else get a -> 3 [ a=x@2 ] [ ]
//   c2 41 50 if a=x put a z else get b -> 3 failed [ b=y@3 ]
//   c2 51 60 stale get a -> 2 [ a=x@2 ]
//   # Its outcome is unknown.
//   c3 45 99 put c z
//   # A put with a lease.
//   c1 70 80 attach d x L -> 4 [ ]
//   # Other calls: the kind, its subject and number -> yes or no, a revision, and leases.
//   c1 60 65 grant L 1000 -> yes
//   c2 81 85 leases -> yes 4 L
//   c2 86 90 lock m/L -> yes 5
//   c2 91 95 compact 3 -> yes 5
//   c2 96 99 reread 2 -> no
//   # A watch, and its deliveries: time, revision, and the keys that were put or deleted.
//   watch w1 a..z 2
//   event 25 2 a=x
//   event 42 3 a b=y
#pragma once

#include <istream>

#include "member/common/base/status.h"
#include "tests/linearizability/history.h"

namespace quorate::linearizability {

absl::StatusOr<History> Parse(std::istream& text);

std::string ToText(const Reply& reply);
std::string ToText(const Operation& operation);
std::string ToText(const Call& call);
std::string ToText(const std::vector<Change>& changes);
std::string ToText(const Delivery& delivery);
// Without its deliveries.
std::string ToText(const Watch& watch);
std::string ToText(const History& history);

}  // namespace quorate::linearizability
