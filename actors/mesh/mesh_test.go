package mesh

import (
	"bytes"
	"crypto/rand"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/troupe-broker/troupe/internal/buffers"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// end is a node that collects what it receives.
type end struct {
	*Mesh
	close func()

	gate     sync.RWMutex // While it is locked, the bulk lane takes nothing.
	mu       sync.Mutex
	received [lanes][]byte
	log      []byte
}

func (e *end) Write(line []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.log = append(e.log, line...)
	return len(line), nil
}

func (e *end) logged(text string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	return bytes.Count(e.log, []byte(text))
}

func join(t *testing.T, node int32, cluster string, seeds ...*end) *end {
	t.Helper()
	e := new(end)
	config := Config{Node: node, Listen: "127.0.0.1:0", Secret: "sixteen characters", Logger: slog.New(slog.NewTextHandler(e, nil)), Buffers: new(buffers.Pool)}
	for _, seed := range seeds {
		config.Seeds = append(config.Seeds, seed.Address())
	}
	m, err := Start(config)
	if err != nil {
		t.Fatal(err)
	}
	e.Mesh, e.close = m, sync.OnceFunc(func() {
		if err := m.Close(); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(e.close)
	if err := m.Enter(cluster, e.receive); err != nil {
		t.Fatal(err)
	}
	return e
}

func (e *end) receive(lane Lane, _ int32, messages []byte) {
	if lane == Bulk {
		e.gate.RLock()
		defer e.gate.RUnlock()
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.received[lane] = append(e.received[lane], messages...)
}

func (e *end) got(lane Lane) []byte {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.received[lane]
}

func (e *end) send(lane Lane, to int32, message []byte) bool {
	return e.Send(lane, to, len(message), func(dst []byte) []byte { return append(dst, message...) })
}

func await(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !reached(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// pair returns once node 1 reaches node 2 on both lanes, and node 2's receipts return.
func pair(t *testing.T) (from, to *end) {
	t.Helper()
	t.Parallel()
	from = join(t, 1, "cluster")
	to = join(t, 2, "cluster", from)
	bulk, err := from.server.nats.LookupAccount(Bulk.String())
	if err != nil {
		t.Fatal(err)
	}
	await(t, "routes", func() bool {
		return from.Connected(2) && to.Connected(1) && bulk.SubscriptionInterest(from.link(Bulk, 2).subject)
	})
	return from, to
}

func TestMessagesOfAnySizeArriveWholeAndInOrder(t *testing.T) {
	from, to := pair(t)
	var sent []byte
	for _, size := range []int{1, smallBytes, bundleBytes, 1, fragmentBytes - 1, fragmentBytes, fragmentBytes + 1, 1, windowBytes + 5, 1} {
		message := make([]byte, size)
		_, _ = rand.Read(message) // It never fails.
		if sent = append(sent, message...); !from.send(Bulk, 2, message) {
			t.Fatalf("a message of %d bytes was dropped", size)
		}
	}
	await(t, "the messages", func() bool { return len(to.got(Bulk)) >= len(sent) })
	if !bytes.Equal(to.got(Bulk), sent) {
		t.Error("what arrived is not what was sent")
	}
}

func TestAStuckReceiverHoldsBackOnlyItsLane(t *testing.T) {
	from, to := pair(t)
	to.gate.Lock()
	open := sync.OnceFunc(to.gate.Unlock)
	defer open()
	message, accepted := make([]byte, 1<<20), 0
	fill := func() {
		for from.send(Bulk, 2, message) {
			if accepted += len(message); accepted > maxQueueBytes+windowBytes+4<<20 {
				t.Fatalf("%d bytes were accepted for a receiver that takes none", accepted)
			}
		}
	}
	fill()
	await(t, "a full window", from.link(Bulk, 2).isFull)
	fill()
	room := from.Room(2)
	if !from.send(Bulk, 2, []byte("ack")) || !from.send(Control, 2, []byte("vote")) {
		t.Fatal("a small message was dropped")
	}
	await(t, "the vote", func() bool { return string(to.got(Control)) == "vote" })
	select {
	case <-room:
		t.Fatal("a full queue is said to have room")
	default:
	}

	open()
	await(t, "all that was accepted", func() bool { return len(to.got(Bulk)) == accepted+len("ack") })
	<-room
}

func TestALinkOutlivesItsPeer(t *testing.T) {
	from, to := pair(t)
	to.close()
	await(t, "the route to close", func() bool { return !from.Connected(2) })
	from.send(Bulk, 2, make([]byte, windowBytes+fragmentBytes)) // Its receipts never come.
	await(t, "a full window", from.link(Bulk, 2).isFull)
	from.send(Bulk, 2, []byte("hello"))
	await(t, "gossip to give the node up", func() bool { return !from.Alive(2) })
	again := join(t, 2, "cluster", from)
	await(t, "the next whole message", func() bool { return len(again.got(Bulk)) > 0 })
	if got := again.got(Bulk); string(got) != "hello" {
		t.Errorf("it got %d bytes of a message whose start was lost", len(got))
	}
}

func TestOneSeedIsEnoughAndOtherClustersAreNotHeard(t *testing.T) {
	first, second := pair(t)
	third := join(t, 3, "cluster", first)
	stranger := join(t, 3, "another", first)
	await(t, "gossip", func() bool { return len(second.Members()) == 4 && third.HasTwin() })
	await(t, "a message between nodes that were not told of each other", func() bool {
		return second.send(Control, 3, []byte("x")) && len(third.got(Control)) > 0
	})
	if len(stranger.got(Control)) > 0 || second.HasTwin() {
		t.Error("the node of another cluster was mistaken for a member")
	}
}

func TestANodeOfAnotherVersionIsReportedOnce(t *testing.T) {
	from, to := pair(t)
	for _, name := range []string{"7-first", "7-first", "8-second"} {
		await(t, "a report", func() bool {
			err := from.server.conns[Control].Publish("troupe.v2.hello", []byte(name))
			return err == nil && to.logged("name="+name+" theirs=troupe.v2.hello") > 0
		})
	}
	if reports := to.logged("another version"); reports != 2 {
		t.Errorf("two nodes were reported %d times", reports)
	}
}

func TestWhicheverFragmentsAreLostOnlyWholeBundlesComeOut(t *testing.T) {
	for lost := range 1 << 6 {
		in := inbox{partial: make(map[int32]*assembly)}
		var got, want []string
		for i, bundle := range []string{"abcdef", "uvwxyz"} {
			for part := range 3 {
				if index := 3*i + part; lost&(1<<index) == 0 {
					h := header{position: uint64(2*index + 2), offset: uint32(2 * part), size: 6}
					if whole := in.assemble(h, []byte(bundle[2*part:][:2])); whole != nil {
						got = append(got, string(whole))
					}
				}
			}
			if lost>>(3*i)&0b111 == 0 {
				want = append(want, bundle)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("losing %06b: got %q, want %q", lost, got, want)
		}
	}
}
