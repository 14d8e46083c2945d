#include "member/host/describe.h"

#include "member/replica/replica.h"

namespace quorate::host {

void DescribeData(const replica::Replica& replica, admin::v1::InspectResponse& view) {
  const raft::Log& log = replica.core().log();
  view.set_term(Raw(replica.core().term()));
  view.set_first_index(Raw(log.base().index + 1));
  view.set_last_index(Raw(log.last().index));
  view.set_last_term(Raw(log.last().term));
  view.set_commit_index(Raw(log.committed()));
  if (log.doubt()) view.set_doubt_index(Raw(log.doubt()->reach.index));
  view.set_latest_config_index(log.configuration().index());

  const store::Store& store = replica.store();
  view.set_applied_index(store.applied().index());
  view.set_revision(store.history().revision());
  *view.mutable_configuration() = store.configuration();
  view.set_auth_enabled(store.auth().enabled());
  view.set_used_bytes(store.bytes());
  view.set_disk_full(replica.space().full);
  view.set_cluster_format(store.format());
  view.set_read_only(store.read_only());
  view.set_leases_held(store.leases().held());
  for (const etcdserverpb::AlarmMember& alarm : store.alarms().List()) {
    if (alarm.alarm() == etcdserverpb::NOSPACE) view.add_no_space(alarm.memberid());
    if (alarm.alarm() == etcdserverpb::CORRUPT) view.add_corrupt(alarm.memberid());
  }
}

void DescribePeers(const replica::Replica& replica, admin::v1::InspectResponse& view) {
  view.set_stalled_ms(Milliseconds(replica.health().stalled_for()));
  const raft::Leadership* leadership = replica.core().leadership();
  if (leadership == nullptr) return;
  for (const raft::PeerView& peer : leadership->Peers()) {
    admin::v1::InspectResponse::Peer& described = *view.add_peers();
    described.set_id(Raw(peer.id));
    described.set_stored_index(Raw(peer.stored));
    described.set_applied_index(Raw(peer.applied));
    described.set_caught_up(peer.caught_up);
    described.set_silent_ms(Milliseconds(peer.silence));
    described.set_active(peer.active);
    described.set_lost_index(Raw(peer.lost));
  }
}

}  // namespace quorate::host
