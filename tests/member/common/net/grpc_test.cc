// Our HTTP/2 and gRPC framing, with grpc++ as the client.
#include "member/common/net/grpc.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <list>
#include <random>

#include "tests/member/common/net/server_fixture.h"
#include "tests/support/test_ca.h"

namespace quorate::net {
namespace {

using grpc::StatusCode;
using std::chrono::milliseconds;

constexpr size_t kLimit = 3 << 20;
constexpr int kFloodMessages = 1000;

std::string Frame(std::string_view message) {
  return NewGrpcFrame(message.size()).replace(kGrpcPrefixBytes, message.size(), message);
}

// One call of any kind, whose steps block.
class ClientCall {
 public:
  ClientCall(const std::shared_ptr<grpc::Channel>& channel, const std::string& path,
             const std::string& note = "") {
    context_.set_deadline(std::chrono::system_clock::now() + std::chrono::minutes(1));
    context_.AddMetadata("note", note);
    stream_ = grpc::GenericStub(channel).PrepareCall(&context_, path, &queue_);
    stream_->StartCall(this);
    Wait();
  }

  bool Write(const std::string& message) {
    const grpc::Slice slice(message);
    stream_->Write(grpc::ByteBuffer(&slice, 1), this);
    return Wait();
  }

  void EndWrites() {
    stream_->WritesDone(this);
    Wait();
  }

  std::optional<std::string> Read() {
    grpc::ByteBuffer buffer;
    stream_->Read(&buffer, this);
    if (!Wait()) return std::nullopt;
    grpc::Slice slice;
    EXPECT_TRUE(buffer.DumpToSingleSlice(&slice).ok());
    return std::string(slice.begin(), slice.end());
  }

  // Skips the messages that are left.
  grpc::Status Finish() {
    while (Read()) {
    }
    grpc::Status status;
    stream_->Finish(&status, this);
    Wait();
    return status;
  }

  void Cancel() { context_.TryCancel(); }

 private:
  bool Wait() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::CompletionQueue queue_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
};

void AnswerUnary(const std::shared_ptr<Exchange>& exchange) {
  const auto message = PeekGrpcMessage(exchange->input(), kLimit);
  if (!message.ok()) return FailGrpc(*exchange, message.status());
  const std::string_view text = message->value_or("");
  if (exchange->path() == "/fail") return FailGrpc(*exchange, absl::NotFoundError(AbslView(text)));
  ReplyGrpc(*exchange, Frame(exchange->path() == "/name" ? exchange->certificate_name() : text));
}

void Chat(const std::shared_ptr<Exchange>& exchange) {
  while (const auto message = PeekGrpcMessage(exchange->input(), kLimit).value()) {
    exchange->Write(Frame(*message));
    exchange->Consume(kGrpcPrefixBytes + message->size());
  }
  if (exchange->input_ended()) return EndGrpcStream(*exchange, absl::AbortedError("bye"));
  exchange->Await([exchange] { Chat(exchange); });
}

class GrpcTest : public ServerFixture {
 protected:
  void Handle(const std::shared_ptr<Exchange>& exchange) override {
    if (exchange->path() == "/chat") {
      exchange->KeepOpen();
      BeginGrpcStream(*exchange);
      return Chat(exchange);
    }
    if (exchange->path() == "/flood") {
      BeginGrpcStream(*exchange);
      return Pump(exchange, Frame(std::string(64 << 10, 'x')), pumped_, kFloodMessages,
                  [](Exchange& done) { EndGrpcStream(done, absl::OkStatus()); });
    }
    if (exchange->path() == "/keep") return Keep(exchange);
    AwaitBody(exchange, kGrpcPrefixBytes + kLimit, AnswerUnary);
  }

  // Goes on serving the call, whatever its client does.
  void Keep(const std::shared_ptr<Exchange>& exchange) {
    if (exchange->Overloads()) return FailGrpc(*exchange, absl::ResourceExhaustedError("no"));
    kept_.push_back(exchange);
    BeginGrpcStream(*exchange);
    exchange->Write(Frame("kept"));
  }

  // Makes calls and cancels them, until one is refused or `most` have been accepted.
  int AbandonCalls(int most) {
    int taken = 0;
    for (; taken < most; ++taken) {
      ClientCall call(channel_, "/keep");
      if (!call.Read()) break;
      call.Cancel();
      call.Finish();
    }
    return taken;
  }

  void Connect(const std::shared_ptr<grpc::ChannelCredentials>& credentials) {
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    // A fixed window, so that an unread stream is soon stopped by flow control.
    arguments.SetInt(GRPC_ARG_HTTP2_BDP_PROBE, 0);
    arguments.SetSslTargetNameOverride("localhost");
    channel_ =
        grpc::CreateCustomChannel(fmt::format("ipv4:127.0.0.1:{}", port_), credentials, arguments);
  }

  void StartPlain(HttpLimits limits = {}) {
    Start(limits);
    Connect(grpc::InsecureChannelCredentials());
  }

  void StartTls(ClientCertificates clients) {
    tls_ = TlsContext::Load(ca_.Options(ca_.Issue("server"), clients)).value();
    Start({}, tls_.get());
  }

  void ConnectAs(const pki::KeyPair& pair) {
    Connect(grpc::SslCredentials({ca_.certificate(), pair.key, pair.certificate}));
  }

  // The reply, or "error CODE: message".
  std::string Unary(const std::string& path, const std::string& request,
                    const std::string& note = "") {
    ClientCall call(channel_, path, note);
    if (call.Write(request)) call.EndWrites();
    const std::optional<std::string> reply = call.Read();
    const grpc::Status status = call.Finish();
    if (status.ok()) return reply.value_or("no reply");
    return fmt::format("error {}: {}", static_cast<int>(status.error_code()),
                       status.error_message());
  }

  std::vector<std::shared_ptr<Exchange>> kept_;
  TestCa ca_;
  std::unique_ptr<TlsContext> tls_;
  std::shared_ptr<grpc::Channel> channel_;
};

TEST_F(GrpcTest, EchoesMessagesOfEverySizeOverTls) {
  StartTls(ClientCertificates::kIgnored);
  ConnectAs({});
  std::mt19937 random(1);
  for (const size_t size : {size_t{0}, size_t{1}, size_t{16379}, size_t{65536}, kLimit}) {
    std::string message(size, '\0');
    for (char& byte : message) byte = static_cast<char>(random());
    EXPECT_TRUE(Unary("/echo", message) == message) << size;
  }
}

TEST_F(GrpcTest, KeepsManyCallsApart) {
  StartPlain();
  std::list<ClientCall> calls;
  for (int i = 0; i < 200; ++i) calls.emplace_back(channel_, "/echo").Write(std::to_string(i));
  for (int i = 199; i >= 0; --i, calls.pop_back()) {
    calls.back().EndWrites();
    EXPECT_EQ(calls.back().Read(), std::to_string(i));
    EXPECT_TRUE(calls.back().Finish().ok());
  }
}

TEST_F(GrpcTest, AnErrorKeepsItsText) {
  StartPlain();
  EXPECT_EQ(Unary("/fail", "100% zoë\r\nx: y"), "error 5: 100% zoë\r\nx: y");
  std::string long_text;
  for (int i = 0; i < 10000; ++i) long_text += "ë";
  EXPECT_THAT(Unary("/fail", long_text), testing::StartsWith("error 5: ëë"));
}

TEST_F(GrpcTest, WhatIsTooLargeHarmsNoOtherCall) {
  StartPlain({.header_bytes = 2000});
  ClientCall bystander(channel_, "/chat");
  EXPECT_EQ(Unary("/echo", std::string(20 << 20, 'x')),
            "error 8: grpc: received message larger than max (20971520 vs. 3145728)");
  EXPECT_THAT(Unary("/echo", "", std::string(3000, 'x')), testing::StartsWith("error"));
  bystander.Write("still here");
  EXPECT_EQ(bystander.Read(), "still here");
}

TEST_F(GrpcTest, StreamsBothWaysPastTheTimeLimitThatEndsAHalfSentCall) {
  StartPlain({.request_time = milliseconds(100)});
  ClientCall chat(channel_, "/chat");
  chat.Write("first");
  EXPECT_EQ(chat.Read(), "first");
  EXPECT_EQ(ClientCall(channel_, "/echo").Finish().error_code(), StatusCode::CANCELLED);
  // More in all than the windows of the stream and of the connection.
  const std::string large(1 << 20, 'x');
  for (int i = 0; i < 20; ++i) {
    chat.Write(large);
    ASSERT_TRUE(chat.Read() == large);
  }
  chat.EndWrites();
  EXPECT_EQ(chat.Finish().error_message(), "bye");
}

TEST_F(GrpcTest, HoldsAStreamBackForASlowReaderAndServesOthers) {
  StartPlain();
  ClientCall slow(channel_, "/flood");
  slow.EndWrites();
  for (int i = 0; i < 20; ++i) EXPECT_EQ(Unary("/echo", "hello"), "hello");
  EXPECT_LT(thread_.Run([&] { return pumped_; }), kFloodMessages / 2);
  int received = 0;
  while (slow.Read()) ++received;
  EXPECT_EQ(received, kFloodMessages);
  EXPECT_TRUE(slow.Finish().ok());
}

TEST_F(GrpcTest, HoldsTheClientBackUntilItsInputIsConsumed) {
  constexpr size_t kMessage = 20 << 20;
  StartPlain({.input_bytes = 1000});
  ClientCall call(channel_, "/hold");
  const std::jthread sender([&] { call.Write(std::string(kMessage, 'x')); });
  size_t consumed = 0;
  size_t most = 0;
  EXPECT_TRUE(thread_.Await([&] {
    if (!held_) return false;
    most = std::max(most, held_->input().size());
    consumed += held_->input().size();
    held_->Consume(held_->input().size());
    return consumed == kGrpcPrefixBytes + kMessage;
  }));
  EXPECT_LT(most, 2 << 20);
}

TEST_F(GrpcTest, ReleasesAllItsMemoryReservations) {
  const auto buffers = std::make_shared<MemoryBudget>();
  StartPlain({.buffers = buffers});
  const std::string large(2 << 20, 'x');
  EXPECT_TRUE(Unary("/echo", large) == large);
  ClientCall unread(channel_, "/flood");
  ClientCall half_sent(channel_, "/echo");
  half_sent.Write(large);
  EXPECT_TRUE(thread_.Await([&] { return buffers->used() > large.size(); }));
  unread.Cancel();
  half_sent.Cancel();
  EXPECT_TRUE(thread_.Await([&] { return buffers->used() == 0; }));
}

TEST_F(GrpcTest, BoundsTheCancelledCallsThatAreStillBeingServed) {
  StartPlain({.streams = 10});
  EXPECT_EQ(AbandonCalls(2000), 10 + 1024);
  thread_.Run([&] { kept_.resize(kept_.size() - 5); });
  EXPECT_EQ(AbandonCalls(2000), 5);
  Connect(grpc::InsecureChannelCredentials());
  EXPECT_EQ(AbandonCalls(1), 1);
}

TEST_F(GrpcTest, AcceptsFewCallsWhenMemoryIsShortAndNoneWhenItIsUsedUp) {
  const auto buffers = std::make_shared<MemoryBudget>();
  const MemoryReservation quarters[] = {MemoryReservation(buffers, 128 << 20),
                                        MemoryReservation(buffers, 128 << 20),
                                        MemoryReservation(buffers, 128 << 20)};
  StartPlain({.buffers = buffers});
  EXPECT_EQ(AbandonCalls(100), 64);
  const MemoryReservation last_quarter = thread_.Run([&] {
    kept_.clear();
    return MemoryReservation(buffers, 128 << 20);
  });
  EXPECT_EQ(AbandonCalls(1), 0);
  thread_.Stop();
}

TEST_F(GrpcTest, AResponseThatAwaitsItsWindowKeepsItsConnection) {
  StartPlain({.connections = 1});
  const std::string large(3 << 20, 'x');
  ClientCall call(channel_, "/hold");
  call.EndWrites();
  ASSERT_TRUE(thread_.Await([&] { return held_ != nullptr && held_->input_ended(); }));
  thread_.Run([&] { ReplyGrpc(*held_, Frame(large)); });
  RawClient second(port_);
  second.Send("GET / HTTP/1.0\r\n\r\n");
  EXPECT_EQ(second.ReadToEnd(), "");
  EXPECT_TRUE(call.Read() == large);
}

TEST_F(GrpcTest, TellsAHandlerThatItsCallWasCancelled) {
  StartPlain();
  ClientCall call(channel_, "/hold");
  ASSERT_TRUE(thread_.Await([&] { return held_ != nullptr; }));
  bool woken = false;
  thread_.Run([&] { held_->Await([&] { woken = true; }); });
  call.Cancel();
  EXPECT_TRUE(thread_.Await([&] { return woken && held_->closed(); }));
  thread_.Run([&] { ReplyGrpc(*held_, Frame("too late")); });
  EXPECT_EQ(Unary("/echo", "hello"), "hello");
}

TEST_F(GrpcTest, DrainingCompletesRequestsInProgress) {
  StartPlain();
  ClientCall call(channel_, "/hold");
  ASSERT_TRUE(thread_.Await([&] { return held_ != nullptr; }));
  thread_.Run([&] { server_->Drain(); });
  thread_.Run([&] { ReplyGrpc(*held_, Frame("last")); });
  EXPECT_EQ(call.Read(), "last");
  EXPECT_TRUE(call.Finish().ok());
  EXPECT_TRUE(thread_.Await([&] { return server_->connection_count() == 0; }));
}

TEST_F(GrpcTest, SurvivesRandomFrames) {
  StartPlain();
  std::mt19937 random(3);
  for (int round = 0; round < 300; ++round) {
    // The preface, empty settings, and a POST on stream 1.
    std::string bytes = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n";
    bytes += std::string({0, 0, 0, 4, 0, 0, 0, 0, 0});
    bytes += std::string({0, 0, 6, 1, 4, 0, 0, 0, 1}) + "\x83\x86\x84\x01\x01x";
    for (int frame = 0; frame < 5; ++frame) {
      const auto below = [&](int limit) { return static_cast<char>(random() % limit); };
      const char size = below(10);
      bytes += std::string({0, 0, size, below(10), below(6), 0, 0, 0, below(4)});
      bytes += std::string(size, below(3));
    }
    RawClient(port_).Send(bytes);
  }
  EXPECT_EQ(Unary("/echo", "hello"), "hello");
  EXPECT_TRUE(thread_.Await([&] { return server_->connection_count() == 1; }));
}

TEST_F(GrpcTest, ResetsAStreamWhoseHeaderHoldsALineBreak) {
  StartPlain();
  RawClient client(port_);
  // The preface, empty settings, and on stream 1 a POST to / with the header "x: \n".
  client.Send("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + std::string({0, 0, 0, 4, 0, 0, 0, 0, 0}));
  client.Send(std::string({0, 0, 8, 1, 4, 0, 0, 0, 1}) + "\x83\x86\x84");
  client.Send(std::string({0, 1, 'x', 1, '\n'}));
  const std::string protocol_error({0, 0, 4, 3, 0, 0, 0, 0, 1, 0, 0, 0, 1});
  EXPECT_TRUE(client.ReadThrough(protocol_error).ends_with(protocol_error));
  EXPECT_EQ(Unary("/echo", "hello"), "hello");
}

TEST_F(GrpcTest, ARequiredCertificateNamesTheCaller) {
  StartTls(ClientCertificates::kRequired);
  ConnectAs(ca_.Issue("alice"));
  EXPECT_EQ(Unary("/name", ""), "alice");
  ConnectAs({});
  EXPECT_THAT(Unary("/name", ""), testing::StartsWith("error 14"));
}

TEST_F(GrpcTest, AnOptionalCertificateIsVerifiedIfGiven) {
  StartTls(ClientCertificates::kOptional);
  ConnectAs({});
  EXPECT_EQ(Unary("/name", ""), "");
  ConnectAs(ca_.Issue("alice"));
  EXPECT_EQ(Unary("/name", ""), "alice");
  ConnectAs(TestCa().Issue("root"));
  EXPECT_THAT(Unary("/name", ""), testing::StartsWith("error 14"));
}

}  // namespace
}  // namespace quorate::net
