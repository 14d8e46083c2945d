#include "tests/bench/nodes/values.h"

#include <xxhash.h>

#include <array>
#include <cstring>
#include <span>

namespace quorate::bench {
namespace {

// In a pattern, $a is the object's application, $w a word, $W one in capitals, $n a number, $h ten
// hex digits, $u a UID, $d a digest, $t a time as text and $b one as a varint. The control
// characters stand for protobuf's tags and lengths.
using Patterns = std::span<const std::string_view>;

constexpr std::string_view kMetadata =
    "k8s\1\n\t\n\2v1\22\6Object\22\n\33$a-$h\22\7$a-\32\tteam-$n\"\1*$$u2\0018\1B\10\10$b\20\1"
    "Z\34\n\26app.kubernetes.io/name\22\7$aZ\37\n\21pod-template-hash\22\n$h"
    "jT\n\nReplicaSet\32\22$a\"$$u*\7apps/v10\0018\1";

constexpr std::string_view kLeaseParts[] = {
    "\n\7kubelet\22\6Update\32\26coordination.k8s.io/v1\"\10\10$b2\10FieldsV1:"
    R"({"f:metadata":{"f:ownerReferences":{".":{},"k:{\"uid\":\"$u\"}":{}}},"f:spec":{)"
    R"("f:holderIdentity":{},"f:leaseDurationSeconds":{},"f:renewTime":{}}})"
    "\22\n\33ip-$n-$n.internal\20(\"\14\10$b\20$b"};

constexpr std::string_view kManagedFields =
    "\n\27$w-controller\22\6Update\32\2v1\"\10\10$b2\10FieldsV1:"
    R"({"f:metadata":{"f:annotations":{".":{},"f:$w.example.com/$w":{}},"f:labels":{".":{},)"
    R"("f:app.kubernetes.io/$w":{}},"f:ownerReferences":{".":{},"k:{\"uid\":\"$u\"}":{}}}})";
constexpr std::string_view kLabel = "Z\"\n\30$w.example.com/$w\22\6$w-$n";
constexpr std::string_view kConditionFields =
    R"("k:{\"type\":\"$wReady\"}":{".":{},"f:lastProbeTime":{},"f:lastTransitionTime":{},)"
    R"("f:message":{},"f:reason":{},"f:status":{},"f:type":{}},)";
constexpr std::string_view kCondition =
    "\22\36\n\13$wReady\22\4True\32\10\10$b\"\10\10$b*\20$wIsAvailable2\30$w has sufficient $w";

constexpr std::string_view kPodParts[] = {
    kManagedFields,
    kLabel,
    kConditionFields,
    kCondition,
    "b8\n\34$w.example.com/last-$w\22\24$t",
    R"("k:{\"name\":\"$W_$W\"}":{".":{},"f:name":{},"f:valueFrom":{".":{},"f:secretKeyRef":{}}},)",
    R"("k:{\"mountPath\":\"/var/run/$w\"}":{".":{},"f:mountPath":{},"f:name":{},"f:readOnly":{}},)",
    ":2\n\16$W_$W_URL\22 https://$w.$a.svc.cluster.local:$n",
    ":4\n\14$W_$W\22\1\32\"\"\40\n\22\n\20$a-$w\22\10$w",
    "J<\n\25$w-volume\20\1\32\35/var/run/secrets/$w/$w\"\0012\1",
    ("\22\n\7$w\22Uregistry.example.com/$a/$w:v$n\32\16/usr/bin/$w\"\22--$w-$w=$n"
     "B8\n\r\n\3cpu\22\6\n\4$nm\n\21\n\6memory\22\7\n\5$nMij\24/dev/"
     "termination-logr\14IfNotPresent"),
    "B\n\7$w\22\14\22\n\n\10\10$b\32\1 \1(\0012\"registry.example.com/$a/$wBMcontainerd://$d",
};

constexpr std::string_view kNodeParts[] = {
    kManagedFields,
    kLabel,
    kConditionFields,
    kCondition,
    "Z5\n-feature.node.kubernetes.io/cpu-$w.$W\22\4true",
    R"("f:feature.node.kubernetes.io/$w-$w.present":{},"f:topology.kubernetes.io/$w":{},)",
    "\n\30\n\21example.com/$w-$w\22\3\n\1$nKi",
    "B\n`registry.example.com/$w/$w@sha256:$d\n(registry.example.com/$w/$w:v$n\20$b",
};

constexpr std::string_view kSmallParts[] = {
    kManagedFields, kLabel, kConditionFields, kCondition,
    "\22\60\n\17$w.$w.endpoint\22\35https://$w.$a.svc.cluster.local:$n"};

constexpr std::string_view kWords[] = {
    "access",  "agent",   "audit",   "backend", "batch",   "billing", "broker",  "cache",
    "catalog", "cluster", "config",  "data",    "events",  "export",  "gateway", "health",
    "index",   "ingress", "logging", "metrics", "network", "orders",  "policy",  "proxy",
    "queue",   "runtime", "search",  "session", "storage", "tracing", "volume",  "worker"};

struct Form {
  size_t least_size;
  size_t most_size;
  Patterns parts;
};

// In the order of Kind.
constexpr Form kForms[] = {{480, 540, kLeaseParts},
                           {20'000, 30'000, kNodeParts},
                           {10'000, 20'000, kPodParts},
                           {800, 2'000, kSmallParts}};

// Expands patterns into a buffer that has room for them.
class ObjectWriter {
 public:
  ObjectWriter(uint64_t seed, char* out) : state_(seed), out_(out), application_(Random()) {}

  const char* end() const { return out_; }

  // SplitMix64.
  uint64_t Random() {
    uint64_t bits = state_ += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }

  void Expand(std::string_view pattern) {
    for (size_t at = 0; (at = pattern.find('$')) != pattern.npos;) {
      Text(pattern.substr(0, at));
      // In "$$u", the first is a length of 36.
      const bool literal = pattern[at + 1] == '$';
      literal ? Text("$") : Field(pattern[at + 1]);
      pattern.remove_prefix(at + (literal ? 1 : 2));
    }
    Text(pattern);
  }

 private:
  static std::string_view Word(uint64_t bits) { return kWords[bits % std::size(kWords)]; }

  void Text(std::string_view text) {
    std::memcpy(out_, text.data(), text.size());
    out_ += text.size();
  }

  // Puts a random digit in the place of each #.
  template <uint64_t kBase>
  void Digits(std::string_view form) {
    uint64_t bits = Random();
    for (const char each : form) {
      *out_++ = each == '#' ? "0123456789abcdef"[bits % kBase] : each;
      if (each == '#') bits /= kBase;
    }
  }

  void Field(char name) {
    switch (name) {
      case 'a':
        Text(Word(application_));
        Text("-");
        return Text(Word(application_ >> 8));
      case 'w':
        return Text(Word(Random()));
      case 'W':
        for (const char each : Word(Random())) *out_++ = static_cast<char>(each - 'a' + 'A');
        return;
      case 'n':
        return Digits<10>("###");
      case 'h':
        return Digits<16>("##########");
      case 'u':
        Digits<16>("########-####-4###");
        return Digits<16>("-a###-############");
      case 'd':
        for (int i = 0; i < 4; ++i) Digits<16>("################");
        return;
      case 't':
        return Digits<6>("2026-11-2#T1#:##:##Z");
      default:
        const uint64_t bits = Random();
        *out_++ = static_cast<char>(bits | 0x80);
        *out_++ = static_cast<char>(bits >> 8 | 0x80);
        return Text("\xd4\xc9\x06");
    }
  }

  uint64_t state_;
  char* out_;
  const uint64_t application_;
};

uint64_t SeedOf(std::string_view key, int64_t version) {
  return XXH3_64bits_withSeed(key.data(), key.size(), version);
}

using Seal = std::array<char, sizeof(uint64_t)>;

Seal SealOf(std::string_view body, uint64_t seed) {
  const uint64_t sum = XXH3_64bits(body.data(), body.size()) ^ seed;
  Seal seal;
  std::memcpy(seal.data(), &sum, seal.size());
  return seal;
}

}  // namespace

void MakeObject(Kind kind, std::string_view key, int64_t version, std::string& value) {
  // More than one run of any pattern takes.
  constexpr size_t kSlack = 4096;
  constexpr uint64_t kLongestRun = 4;
  const Form& form = kForms[static_cast<size_t>(kind)];
  const size_t size = form.least_size + SeedOf(key, 0) % (form.most_size - form.least_size);
  const uint64_t seed = SeedOf(key, version);
  value.resize(size + kSlack);
  ObjectWriter writer(seed, value.data());
  writer.Expand(kMetadata);
  while (writer.end() < value.data() + size) {
    const std::string_view part = form.parts[writer.Random() % form.parts.size()];
    for (uint64_t run = 1 + writer.Random() % kLongestRun; run > 0; --run) writer.Expand(part);
  }
  value.resize(size - sizeof(Seal));
  const Seal seal = SealOf(value, seed);
  value.append(seal.data(), seal.size());
}

bool IsObject(std::string_view key, int64_t version, std::string_view value) {
  if (value.size() < sizeof(Seal)) return false;
  const Seal seal = SealOf(value.substr(0, value.size() - sizeof(Seal)), SeedOf(key, version));
  return value.ends_with(std::string_view(seal.data(), seal.size()));
}

}  // namespace quorate::bench
