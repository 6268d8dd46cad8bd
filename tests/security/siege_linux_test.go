package security

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

var siege = flag.Duration("siege", 0, "how long TestSiege lasts; it is skipped without this")

const (
	siegeConnections = 5000
	memoryCap        = 1 << 30
)

// nuisance is a kind of client that sends some bytes, and comes back if it is
// thrown out. One that is deaf does not read what it is sent.
type nuisance struct {
	count int
	bytes []byte
	deaf  bool
}

func nuisances(orders wire.Partition) []nuisance {
	frame := func(r kmsg.Request) []byte { return new(kmsg.RequestFormatter).AppendRequest(nil, r, 1) }
	// claiming is a frame in which, after some fields, every array claims an element for each byte left.
	claiming := func(key kmsg.Key, version int16, size int, fields []byte) []byte {
		b := append(binary.BigEndian.AppendUint16(announce(key, size), uint16(version)), 0, 0, 0, 1, 0, 0)
		b = binary.BigEndian.AppendUint32(append(b, fields...), uint32(size-100))
		b = binary.BigEndian.AppendUint32(append(b, 0, 0), uint32(size-100))
		return append(b, make([]byte, size+4-len(b))...)
	}
	noise := make([]byte, 64<<10)
	_, _ = rand.Read(noise)
	bomb := wire.Values(strings.Repeat("\x00", 130<<20)).Compressed(wire.Zstd)
	return []nuisance{
		{count: 1000, bytes: announce(kmsg.Produce, 100<<20)},
		{count: 300, bytes: append(announce(kmsg.Produce, 100<<20), noise...)},
		{count: 300, bytes: append(announce(kmsg.Produce, 1<<20), noise...)},
		{count: 300, bytes: append(announce(kmsg.Metadata, 1<<20), noise...)},
		{count: 100, bytes: bytes.Repeat(frame(wire.Fetch(orders.At(0))), 20), deaf: true},
		{count: 50, bytes: announce(kmsg.Produce, 1<<31-1)},
		{count: 50, bytes: noise},
		{count: 50, bytes: append(announce(kmsg.JoinGroup, len(noise)+2), noise...)},
		{count: 10, bytes: claiming(kmsg.Produce, 3, 50<<20, make([]byte, 8))},
		{count: 10, bytes: claiming(kmsg.Fetch, 4, 1<<20, make([]byte, 17))},
		{count: 10, bytes: frame(&kmsg.MetadataRequest{Version: 12, Topics: make([]kmsg.MetadataRequestTopic, 50_000)}), deaf: true},
		{count: 4, bytes: append(frame(wire.Produce(orders.Write(bomb))), noise...)},
	}
}

func (n nuisance) pester(ctx context.Context, address string, visits *atomic.Int64) {
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
		if err != nil {
			continue
		}
		visits.Add(1)
		stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
		if _, _ = socket.Write(n.bytes); n.deaf { // Being thrown out is expected.
			time.Sleep(5 * time.Second)
		} else {
			_, _ = io.Copy(io.Discard, socket)
		}
		stop()
		_ = socket.Close()
	}
}

// trouble counts what a client has to retry, as well as what it gives up on.
type trouble struct{ atomic.Int64 }

func (*trouble) Level() kgo.LogLevel                               { return kgo.LogLevelWarn }
func (c *trouble) Log(kgo.LogLevel, string, ...any)                { c.Add(1) }
func (c *trouble) OnBrokerDisconnect(kgo.BrokerMetadata, net.Conn) { c.Add(1) }

func peakMemory(t *testing.T, pid int) (bytes int64) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(t, err)
	_, peak, _ := strings.Cut(string(status), "VmHWM:")
	_, err = fmt.Sscan(peak, &bytes)
	must(t, err)
	return bytes << 10
}

// The node is killed as soon as its resident memory, mapped files included, passes the cap.
func TestSiege(t *testing.T) {
	if *siege == 0 {
		t.Skip("run it with -siege=1m")
	}
	bed, err := testbed.Open(t.TempDir())
	must(t, err)
	defer func() { must(t, bed.Close()) }()
	cluster, err := bed.Start(t.Context(), testbed.Config{Broker: testbed.Troupe, Env: []string{"GOMEMLIMIT=680MiB"}})
	must(t, err)
	node := cluster.Nodes[0]
	orders := wire.Dial(t, node.Addr).CreateTopic("orders", 1).Partition(0)
	kinds := nuisances(orders)
	idle := make([]*wire.Conn, siegeConnections)
	for i := range idle {
		idle[i] = wire.Dial(t, node.Addr)
		wire.Do(idle[i], wire.APIVersions())
	}

	var (
		pests    sync.WaitGroup
		visits   atomic.Int64
		troubles trouble
		records  int
		slowest  time.Duration
	)
	ctx, cancel := context.WithTimeout(t.Context(), *siege)
	defer pests.Wait()
	defer cancel()
	producer := connect(t, node.Addr, kgo.ProducerBatchCompression(kgo.NoCompression()), kgo.WithLogger(&troubles), kgo.WithHooks(&troubles),
		kgo.ConnIdleTimeout(15*time.Minute)) // Or it would hang up its own idle connections.
	for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
		began := time.Now()
		must(t, producer.ProduceSync(bounded(t), &kgo.Record{Topic: "orders", Value: make([]byte, 100<<10)}).FirstErr())
		if slowest, records = max(slowest, time.Since(began)), records+1; records == 10 {
			for _, kind := range kinds {
				for range kind.count {
					pests.Go(func() { kind.pester(ctx, node.Addr, &visits) })
				}
			}
		}
		if peak := peakMemory(t, node.PID()); peak > memoryCap {
			t.Fatalf("the node took %d MiB", peak>>20)
		}
	}
	for _, conn := range idle {
		wire.Do(conn, wire.APIVersions())
	}
	wire.Expect(t, "the producer's retries and disconnections", troubles.Load(), 0)
	wire.Expect(t, "records stored", idle[0].LogEnd(orders), int64(records))
	wire.Expect(t, "within the cap", peakMemory(t, node.PID()) <= memoryCap, true)
	t.Logf("%d idle connections, %d hostile ones, %d records, the slowest in %v, peak memory %d MiB",
		len(idle), visits.Load(), records, slowest, peakMemory(t, node.PID())>>20)
}
