package groups

import (
	"iter"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

const (
	testGroup        = "g"
	sessionTimeout   = 10 * time.Second
	rebalanceTimeout = 30 * time.Second
	retention        = time.Hour
)

// topicMap is a coordinator.Topics.
type topicMap map[string]coordinator.Topic

func (m topicMap) ByName(name string) (coordinator.Topic, bool) {
	topic, ok := m[name]
	return topic, ok
}

func (m topicMap) ByID(id [16]byte) (coordinator.Topic, bool) {
	for _, topic := range m {
		if topic.ID == id {
			return topic, true
		}
	}
	return coordinator.Topic{}, false
}

func (m topicMap) All() iter.Seq[coordinator.Topic] {
	return func(yield func(coordinator.Topic) bool) {
		for _, topic := range inOrder(m) {
			if !yield(topic) {
				return
			}
		}
	}
}

// logEntry is a record, or a transaction marker if it has no key.
type logEntry struct {
	coordinator.Record
	commit bool
}

// harness plays the runtime. Requests and replies pass through their wire
// form, so that a test sees only what a client of that version would.
type harness struct {
	testing.TB
	config   Config
	machine  *Coordinator
	now      time.Time
	topics   topicMap
	topicIDs byte
	log      []logEntry
	tickets  uint64
	replies  map[uint64]kmsg.Response
}

// newHarness starts with topic "t" of 4 partitions and topic "u" of 2.
func newHarness(tb testing.TB, adjust ...func(*Config)) *harness {
	tb.Helper()
	h := &harness{TB: tb, now: time.UnixMilli(1_700_000_000_000), replies: make(map[uint64]kmsg.Response), topics: topicMap{}}
	h.config = Config{
		InitialRebalanceDelay:         func() time.Duration { return 0 },
		ConsumerTiming:                func(string) Timing { return Timing{5 * time.Second, sessionTimeout} },
		OffsetsRetention:              retention,
		OffsetsRetentionCheckInterval: time.Minute,
	}
	for _, f := range adjust {
		f(&h.config)
	}
	h.putTopic("t", 4)
	h.putTopic("u", 2)
	h.reload()
	return h
}

func (h *harness) step(run func(*coordinator.Effects)) {
	h.Helper()
	var out coordinator.Effects
	run(&out)
	for _, record := range out.Records {
		if (record.Txn == nil) != (out.Records[0].Txn == nil) {
			h.Fatal("a step mixed transactional and plain records")
		}
		h.log = append(h.log, logEntry{Record: record})
	}
	for _, reply := range out.Replies {
		if h.replies[reply.Ticket] != nil {
			h.Fatalf("ticket %d was answered twice", reply.Ticket)
		}
		decoded := kmsg.ResponseForKey(reply.Response.Key())
		decoded.SetVersion(reply.Response.GetVersion())
		h.noError(decoded.ReadFrom(reply.Response.AppendTo(nil)))
		h.replies[reply.Ticket] = decoded
	}
}

// send submits a request, whose reply may come later.
func (h *harness) send(req kmsg.Request) (ticket uint64) {
	h.Helper()
	decoded := kmsg.RequestForKey(req.Key())
	decoded.SetVersion(req.GetVersion())
	h.noError(decoded.ReadFrom(req.AppendTo(nil)))
	h.tickets++
	call := coordinator.Call{Ticket: h.tickets, Request: decoded, ClientID: "client", ClientHost: "/127.0.0.1"}
	h.step(func(out *coordinator.Effects) { h.machine.Handle(h.now, call, out) })
	return h.tickets
}

func replyTo[R kmsg.Response](h *harness, ticket uint64) R {
	h.Helper()
	resp, ok := h.replies[ticket].(R)
	if !ok {
		h.Fatalf("ticket %d has no reply", ticket)
	}
	return resp
}

// ask submits a request that must be answered at once.
func ask[R kmsg.Response](h *harness, req kmsg.Request) R {
	h.Helper()
	return replyTo[R](h, h.send(req))
}

func (h *harness) wantParked(ticket uint64) {
	h.Helper()
	if resp := h.replies[ticket]; resp != nil {
		h.Fatalf("ticket %d was answered early: %+v", ticket, resp)
	}
}

// advance moves time on, through every deadline on the way.
func (h *harness) advance(d time.Duration) {
	h.Helper()
	end := h.now.Add(d)
	for at := h.machine.Deadline(); !at.IsZero() && !at.After(end); at = h.machine.Deadline() {
		h.now = at
		h.step(func(out *coordinator.Effects) { h.machine.Tick(h.now, out) })
	}
	h.now = end
}

// putTopic creates or resizes a topic, or deletes it if it has no partitions,
// without telling the coordinator.
func (h *harness) putTopic(name string, partitions int32) {
	h.topics = maps.Clone(h.topics)
	topic, exists := h.topics[name]
	if !exists {
		h.topicIDs++
		topic = coordinator.Topic{ID: [16]byte{h.topicIDs}, Name: name}
	}
	topic.Partitions = partitions
	if h.topics[name] = topic; partitions == 0 {
		delete(h.topics, name)
	}
}

func (h *harness) changeTopic(name string, partitions int32) {
	h.putTopic(name, partitions)
	h.step(func(out *coordinator.Effects) { h.machine.TopicsChanged(h.now, h.topics, out) })
}

func (h *harness) endTransaction(producerID int64, commit bool) {
	h.log = append(h.log, logEntry{coordinator.Record{Txn: &coordinator.Producer{ID: producerID}}, commit})
	h.machine.Settle(producerID, commit)
}

func (h *harness) load(log []logEntry) *Coordinator {
	h.Helper()
	machine := New(h.config)
	for _, entry := range log {
		if entry.Key == nil {
			machine.Settle(entry.Txn.ID, entry.commit)
		} else {
			h.noError(machine.Replay(entry.Record))
		}
	}
	return machine
}

// reload replaces the machine with one loaded from the log.
func (h *harness) reload() {
	h.Helper()
	h.machine = h.load(h.log)
	h.step(func(out *coordinator.Effects) { h.machine.Resume(h.now, h.topics, out) })
}

// compactAndReload also checks that loading gives what the live machine had.
func (h *harness) compactAndReload() {
	h.Helper()
	h.log = compact(h.log, func() bool { return true })
	h.equal(durableState(h.load(h.log)), durableState(h.machine))
	h.reload()
}

// compact removes, where chosen, the records that a log cleaner may: aborted
// and superseded ones, and tombstones with nothing left to hide. It stops at
// the first open transaction.
func compact(log []logEntry, chosen func() bool) (kept []logEntry) {
	aborted, end := make([]bool, len(log)), len(log)
	outcomes := make(map[int64]bool)
	for i, entry := range slices.Backward(log) {
		if entry.Key == nil {
			outcomes[entry.Txn.ID] = entry.commit
		} else if entry.Txn != nil {
			committed, decided := outcomes[entry.Txn.ID]
			if aborted[i] = decided && !committed; !decided {
				end = i
			}
		}
	}
	latest, survives := make(map[string]int), make(map[string]bool)
	for i, entry := range log[:end] {
		if !aborted[i] {
			latest[string(entry.Key)] = i
		}
	}
	for i, entry := range log[:end] {
		key := string(entry.Key)
		removable := aborted[i] || latest[key] > i || entry.Value == nil && !survives[key]
		if entry.Key == nil || !removable || !chosen() {
			kept, survives[key] = append(kept, entry), true
		}
	}
	return append(kept, log[end:]...)
}

// durableState is all that a machine must get back from its log.
func durableState(c *Coordinator) map[string]any {
	state := make(map[string]any)
	for id, g := range c.groups {
		if g.snapshot != nil {
			state[id+" snapshot"] = g.snapshot.AppendTo(nil)
		}
		if cg := g.consumer; cg != nil {
			state[id+" logged"] = []any{cg.epoch, cg.targetEpoch, cg.members, cg.targets, cg.assignments}
			state[id+" derived"] = []any{cg.instances, cg.topics, cg.holders, cg.guests, cg.support, slices.Sorted(maps.Keys(cg.patterns))}
		}
		for topic, offsets := range g.offsets {
			slots := make(map[int32][]any)
			for partition, slot := range offsets.slots {
				slots[partition] = []any{slot.committed.Offset}
				for _, p := range slot.pending {
					slots[partition] = append(slots[partition], p.producerID, p.Offset, p.position > slot.committed.position)
				}
			}
			state[id+" offsets of "+topic] = slots
		}
	}
	return state
}

func (h *harness) noError(err error) {
	if err != nil {
		h.Helper()
		h.Fatal(err)
	}
}

func (h *harness) equal(got, want any) {
	h.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreTypes(kmsg.Tags{})); diff != "" {
		h.Fatalf("(-want +got):\n%s", diff)
	}
}

func (h *harness) wantCode(got int16, want *kerr.Error) {
	h.Helper()
	if got != codeOf(want) {
		h.Fatalf("got error %v, want %v", kerr.ErrorForCode(got), kerr.ErrorForCode(codeOf(want)))
	}
}
