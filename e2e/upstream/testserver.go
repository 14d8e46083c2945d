// Package testserver takes the place of Kubernetes' package of that name, which embeds etcd. This
// one starts the program that QUORATE_BINARY names, on loopback.
package testserver

import (
	"bufio"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	recorders "k8s.io/apiserver/pkg/storage/testing"
)

var portsTaken atomic.Int32

// Each test has a network of its own, so the ports below those that the kernel hands out are free.
func newURL() url.URL {
	return url.URL{Scheme: "http", Host: fmt.Sprintf("localhost:%d", 21000+portsTaken.Add(1))}
}

// NewTestConfig returns settings for RunEtcd. Of a test's changes to them, the URLs, the client TLS
// files and the progress interval take effect.
func NewTestConfig(t testing.TB) *embed.Config {
	clients := []url.URL{newURL()}
	return &embed.Config{
		Dir:                 t.TempDir(),
		ListenClientUrls:    clients,
		AdvertiseClientUrls: clients,
		ListenPeerUrls:      []url.URL{newURL()},
	}
}

// RunEtcd starts a cluster of one member for as long as the test runs, and connects to it.
func RunEtcd(t testing.TB, settings *embed.Config) *kubernetes.Client {
	if settings == nil {
		settings = NewTestConfig(t)
	}
	start(t, flags(settings))
	return connect(t, settings)
}

func flags(settings *embed.Config) []string {
	peer := settings.ListenPeerUrls[0].String()
	result := []string{
		"--data-dir=" + settings.Dir,
		"--listen-client-urls=" + settings.ListenClientUrls[0].String(),
		"--advertise-client-urls=" + settings.AdvertiseClientUrls[0].String(),
		"--listen-peer-urls=" + peer,
		"--initial-advertise-peer-urls=" + peer,
		"--initial-cluster=default=" + peer,
	}
	if interval := settings.ExperimentalWatchProgressNotifyInterval; interval != 0 {
		result = append(result, "--experimental-watch-progress-notify-interval="+interval.String())
	}
	if files := settings.ClientTLSInfo; !files.Empty() {
		result = append(result, "--cert-file="+files.CertFile, "--key-file="+files.KeyFile,
			"--trusted-ca-file="+files.TrustedCAFile)
	}
	return result
}

// start returns once the member serves. The member's log becomes part of the test's output.
func start(t testing.TB, arguments []string) {
	member := exec.Command(os.Getenv("QUORATE_BINARY"), arguments...)
	log, err := member.StderrPipe()
	check(t, err)
	check(t, member.Start())

	ready, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		serving := false
		for lines := bufio.NewScanner(log); lines.Scan(); {
			t.Log(lines.Text())
			if !serving && strings.Contains(lines.Text(), "ready to serve client requests") {
				serving = true
				close(ready)
			}
		}
	}()
	t.Cleanup(func() {
		select {
		case <-ended:
			t.Error("the member ended before the test did")
		default:
			member.Process.Kill()
			<-ended
		}
		member.Wait()
	})

	select {
	case <-ready:
	case <-ended:
		t.FailNow()
	}
}

func connect(t testing.TB, settings *embed.Config) *kubernetes.Client {
	secure, err := settings.ClientTLSInfo.ClientConfig()
	check(t, err)
	result, err := kubernetes.New(clientv3.Config{
		Endpoints:   []string{settings.AdvertiseClientUrls[0].String()},
		TLS:         secure,
		Logger:      zap.NewNop(),
		DialOptions: []grpc.DialOption{grpc.WithBlock()},
		DialTimeout: time.Minute,
	})
	check(t, err)
	// Tests count their reads through these.
	result.KV, result.Kubernetes =
		recorders.NewKVRecorder(result.KV), recorders.NewKubernetesRecorder(result.Kubernetes)
	return result
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
