#include "member/common/rpc/reflection_service.h"

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <algorithm>

#include "member/common/api/reflection_alpha.pb.h"

namespace quorate::rpc {
namespace {

namespace v1 = grpc::reflection::v1;
namespace v1alpha = grpc::reflection::v1alpha;
using google::protobuf::DescriptorPool;
using google::protobuf::FileDescriptor;
using Files = std::vector<const FileDescriptor*>;

void AddWithImports(const FileDescriptor* file, Files& files) {
  if (file == nullptr || std::ranges::find(files, file) != files.end()) return;
  files.push_back(file);
  for (int i = 0; i < file->dependency_count(); ++i) AddWithImports(file->dependency(i), files);
}

// The program also contains the formats of the log and the peer protocol, which clients must not
// see.
bool IsServed(const Router& router, const FileDescriptor* file) {
  Files served;
  for (const std::string& service : router.Services()) {
    AddWithImports(DescriptorPool::generated_pool()->FindFileContainingSymbol(service), served);
  }
  return std::ranges::find(served, file) != served.end();
}

void Describe(const FileDescriptor* file, v1::FileDescriptorResponse& response) {
  Files files;
  AddWithImports(file, files);
  for (const FileDescriptor* each : files) {
    google::protobuf::FileDescriptorProto proto;
    each->CopyTo(&proto);
    response.add_file_descriptor_proto(proto.SerializeAsString());
  }
}

template <typename Request, typename Response>
class ReflectionCall final : public StreamHandler {
 public:
  ReflectionCall(const Router& router, Stream& stream) : router_(router), stream_(stream) {}

  void OnRequest(google::protobuf::Message& message) override {
    const auto& request = static_cast<const Request&>(message);
    if (request.message_request_case() == Request::MESSAGE_REQUEST_NOT_SET) {
      return stream_.Finish(absl::InvalidArgumentError("the reflection request is empty"));
    }
    Response response;
    response.set_valid_host(request.host());
    *response.mutable_original_request() = request;
    Fill(request, response);
    stream_.Send(response);
  }

  void OnHalfClose() override { stream_.Finish(absl::OkStatus()); }

 private:
  void Fill(const Request& request, Response& response) const {
    if (request.has_list_services()) {
      for (const std::string& service : router_.Services()) {
        response.mutable_list_services_response()->add_service()->set_name(service);
      }
    } else if (const FileDescriptor* file = FindFile(request); !IsServed(router_, file)) {
      response.mutable_error_response()->set_error_code(
          static_cast<int>(absl::StatusCode::kNotFound));
      response.mutable_error_response()->set_error_message("no such file, symbol or extension");
    } else if (request.has_all_extension_numbers_of_type()) {
      // All files are proto3, so there are no extensions.
      response.mutable_all_extension_numbers_response()->set_base_type_name(
          request.all_extension_numbers_of_type());
    } else {
      Describe(file, *response.mutable_file_descriptor_response());
    }
  }

  static const FileDescriptor* FindFile(const Request& request) {
    const DescriptorPool& pool = *DescriptorPool::generated_pool();
    if (request.has_file_by_filename()) return pool.FindFileByName(request.file_by_filename());
    const std::string& symbol = request.has_file_containing_symbol()
                                    ? request.file_containing_symbol()
                                    : request.all_extension_numbers_of_type();
    return pool.FindFileContainingSymbol(symbol);
  }

  const Router& router_;
  Stream& stream_;
};

template <typename Request, typename Response>
void AddVersion(Router& router, std::string_view version) {
  router.BidiStream<Request, Response>(
      fmt::format("/grpc.reflection.{}.ServerReflection/ServerReflectionInfo", version),
      [&router](const api::Caller& /*caller*/, Stream& stream) {
        return std::make_unique<ReflectionCall<Request, Response>>(router, stream);
      });
}

}  // namespace

void AddReflectionService(Router& router) {
  AddVersion<v1::ServerReflectionRequest, v1::ServerReflectionResponse>(router, "v1");
  AddVersion<v1alpha::ServerReflectionRequest, v1alpha::ServerReflectionResponse>(router,
                                                                                  "v1alpha");
}

}  // namespace quorate::rpc
