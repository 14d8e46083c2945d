#include "member/requests/kv.h"
#include "tests/member/service/three_members.h"
#include "tests/support/matchers.h"

namespace quorate::service {
namespace {

// `message`, and each message within it.
void CollectMessages(google::protobuf::Message& message,
                     std::vector<google::protobuf::Message*>& all) {
  all.push_back(&message);
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const auto* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) CollectMessages(*reflection.MutableMessage(&message, field), all);
    for (int i = 0; field->is_repeated() && i < reflection.FieldSize(message, field); ++i) {
      CollectMessages(*reflection.MutableRepeatedMessage(&message, field, i), all);
    }
  }
}

TEST(UnknownFields, NoneEntersTheLogFromAnyPartOfATxn) {
  ThreeMembers members;
  const raft::Log& log = members.replica(1).core().log();
  for (const char* text : {"compare { key: 'a' } success { request_put { key: 'a' } } "
                           "failure { request_range { key: 'a' } } "
                           "failure { request_delete_range { key: 'b' } }",
                           "success { request_txn { success { request_put { key: 'a' } } } }"}) {
    auto txn = FromText<etcdserverpb::TxnRequest>(text);
    std::vector<google::protobuf::Message*> parts;
    CollectMessages(txn, parts);
    for (google::protobuf::Message* part : parts) {
      google::protobuf::UnknownFieldSet& unknown =
          *part->GetReflection()->MutableUnknownFields(part);
      unknown.AddLengthDelimited(99, "from the future");
      const LogIndex index = log.last().index + 1;
      requests::Txn(members.replica(1), {}, txn, [](const auto& response) { EXPECT_OK(response); });
      members.Settle();
      api::Command logged;
      ASSERT_TRUE(logged.ParseFromString(log.At(index).command()) && logged.has_txn());
      EXPECT_THAT(log.At(index).command(), testing::Not(testing::HasSubstr("future")))
          << part->GetTypeName();
      unknown.Clear();
    }
  }
}

}  // namespace
}  // namespace quorate::service
