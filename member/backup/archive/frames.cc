#include "member/backup/archive/frames.h"

#include "member/backup/bucket/framed_object.h"

namespace quorate::archive {

absl::Status AlteredError(const bucket::Bucket& bucket, std::string_view key,
                          std::string_view fault) {
  return absl::DataLossError(
      fmt::format("{} has been altered: {}; put the original back, or restore an earlier point",
                  bucket.Describe(key), fault));
}

absl::Status MissingObject(const bucket::Bucket& bucket, std::string_view key) {
  return absl::DataLossError(
      fmt::format("{} is missing; put it back, or restore a revision or time that does not need it",
                  bucket.Describe(key)));
}

absl::Status CheckFormat(const bucket::Bucket& bucket, std::string_view key, uint32_t format) {
  if (format <= kFormat) return absl::OkStatus();
  return absl::FailedPreconditionError(
      fmt::format("{} has format {}, and this version reads up to {}; run a newer Quorate",
                  bucket.Describe(key), format, kFormat));
}

absl::Status ParseFrame(const Archive& archive, const ObjectInfo& object, std::string_view frame,
                        google::protobuf::MessageLite& message) {
  if (message.ParseFromArray(frame.data(), static_cast<int>(frame.size()))) return absl::OkStatus();
  return AlteredError(*archive.bucket, object.key, "a frame is malformed");
}

absl::Status ReadFrames(const Archive& archive, const ObjectInfo& object,
                        api::ArchiveHeader& header, bucket::Sink sink) {
  bool has_header = false;
  QUORATE_RETURN_IF_ERROR(bucket::ReadFramedObject(
      *archive.bucket, object.key, archive.secret, [&](std::string_view frame) {
        if (std::exchange(has_header, true)) return sink(frame);
        QUORATE_RETURN_IF_ERROR(ParseFrame(archive, object, frame, header));
        QUORATE_RETURN_IF_ERROR(CheckFormat(*archive.bucket, object.key, header.format()));
        if (header.key() == object.key) return absl::OkStatus();
        return AlteredError(*archive.bucket, object.key, "it holds another object");
      }));
  return has_header ? absl::OkStatus() : AlteredError(*archive.bucket, object.key, "it is empty");
}

absl::Status CheckStart(const Archive& archive, const ObjectInfo& object) {
  bool opened = false;
  const absl::Status status =
      bucket::ReadFramedObject(*archive.bucket, object.key, archive.secret, [&](std::string_view) {
        opened = true;
        return absl::CancelledError("that is enough");
      });
  return opened ? absl::OkStatus() : status;
}

absl::StatusOr<bool> CanDecrypt(const Archive& archive, const ObjectInfo& object) {
  absl::Status status = CheckStart(archive, object);
  if (absl::IsFailedPrecondition(status) || absl::IsDataLoss(status)) return false;
  QUORATE_RETURN_IF_ERROR(status);
  return true;
}

}  // namespace quorate::archive
