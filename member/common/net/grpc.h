// gRPC's framing of messages and statuses on an HTTP/2 exchange.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "member/common/base/clock.h"
#include "member/common/base/pieces.h"
#include "member/common/base/status.h"
#include "member/common/net/exchange.h"

namespace quorate::net {

// What precedes each message: a flag for compression, and the length.
inline constexpr size_t kGrpcPrefixBytes = 5;

bool IsGrpc(const Exchange& exchange);

// Returns true, or responds that the call's headers are not valid gRPC.
bool AdmitGrpc(Exchange& exchange);

// The value of the header grpc-timeout, such as "250m". Nothing if it is malformed.
std::optional<Duration> ParseGrpcTimeout(std::string_view text);

// The first message in `input`, without its prefix; nothing if it is still incomplete. Fails if it
// is longer than `limit`, or compressed although the call's `encoding` is not gzip. The prefix
// alone shows both.
absl::StatusOr<std::optional<std::string_view>> PeekGrpcMessage(std::string_view input,
                                                                size_t limit,
                                                                std::string_view encoding = "");
inline bool IsCompressedMessage(std::string_view input) { return input.starts_with('\1'); }

absl::Status MessageTooLarge(size_t size, size_t limit);

// What precedes a message of `size` bytes.
std::string GrpcPrefix(size_t size);
// The size that the prefix at the start of `input` gives. The prefix must be complete.
size_t GrpcMessageSize(std::string_view input);

// A prefix, and then `size` bytes for the caller to fill with the message.
std::string NewGrpcFrame(size_t size);

// A unary response: one frame, or an error.
void ReplyGrpc(Exchange& exchange, std::string frame);
// The pieces are the message, without a prefix.
void ReplyGrpcInPieces(Exchange& exchange, Pieces message);
void FailGrpc(Exchange& exchange, const absl::Status& status);

// A streaming response. Call Exchange::Write for each frame between these two.
void BeginGrpcStream(Exchange& exchange);
void EndGrpcStream(Exchange& exchange, const absl::Status& status);

}  // namespace quorate::net
