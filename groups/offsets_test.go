package groups

import (
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/coordinator"
)

func (h *harness) commitTo(topic string, m identity, offset int64) {
	h.Helper()
	req := commitRequest(m, offset, 0)
	req.Topics[0].Topic = topic
	h.wantCommit(req, nil)
}

func (h *harness) deleteOffset(topic string) *kmsg.OffsetDeleteResponse {
	return ask[*kmsg.OffsetDeleteResponse](h, &kmsg.OffsetDeleteRequest{Group: testGroup, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: 0}}},
	}})
}

// fetchRequest asks for partitions 0 and 1 of a topic, at any version.
func fetchRequest(version int16, topic coordinator.Topic) *kmsg.OffsetFetchRequest {
	return &kmsg.OffsetFetchRequest{
		Version: version, Group: testGroup,
		Topics: []kmsg.OffsetFetchRequestTopic{{Topic: topic.Name, Partitions: []int32{0, 1}}},
		Groups: []kmsg.OffsetFetchRequestGroup{{
			Group: testGroup, MemberEpoch: -1,
			Topics: []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic.Name, TopicID: topic.ID, Partitions: []int32{0, 1}}},
		}},
	}
}

// fetchPartitions is the first topic of the reply, at any version.
func (h *harness) fetchPartitions(req *kmsg.OffsetFetchRequest) (partitions []fetchedPartition) {
	resp := ask[*kmsg.OffsetFetchResponse](h, req)
	if req.Version >= 8 {
		return resp.Groups[0].Topics[0].Partitions
	}
	for _, p := range resp.Topics[0].Partitions {
		partitions = append(partitions, fetchedPartition(p))
	}
	return partitions
}

func TestCommitAndFetchAtEveryVersion(t *testing.T) {
	for version := int16(1); version <= 10; version++ {
		h := newHarness(t)
		req := commitRequest(outsider(), 42, 0)
		req.Version, req.Topics[0].TopicID = max(version, 2), h.topics["t"].ID
		req.Topics[0].Partitions[0].LeaderEpoch, req.Topics[0].Partitions[0].Metadata = 7, new("note")
		h.wantCommit(req, nil)
		h.compactAndReload()

		want := []fetchedPartition{
			{Offset: 42, LeaderEpoch: -1, Metadata: new("note")},
			{Partition: 1, Offset: -1, LeaderEpoch: -1, Metadata: new("")},
		}
		if version >= 6 {
			want[0].LeaderEpoch = 7
		}
		fetch := fetchRequest(version, h.topics["t"])
		h.equal(h.fetchPartitions(fetch), want)
		if version >= 2 {
			fetch.Topics, fetch.Groups[0].Topics = nil, nil
			h.equal(h.fetchPartitions(fetch), want[:1])
		}
	}
}

func TestFetchOfNothingAndOfTheUnknown(t *testing.T) {
	h := newHarness(t)
	h.wantOffset("t", -1)
	h.equal(h.status(), "")
	h.commitTo("t", outsider(), 1)
	h.wantOffset("missing", -1)
	h.wantCode(h.fetchPartitions(fetchRequest(10, coordinator.Topic{ID: [16]byte{99}}))[0].ErrorCode, kerr.UnknownTopicID)
	nothing := &kmsg.OffsetFetchRequest{Version: 7, Group: testGroup, Topics: []kmsg.OffsetFetchRequestTopic{}}
	h.equal(len(ask[*kmsg.OffsetFetchResponse](h, nothing).Topics), 0)
}

func TestCommitFailsPartitionByPartition(t *testing.T) {
	h := newHarness(t)
	req := commitRequest(outsider(), 5, 0, 4, -1, 1)
	req.Topics[0].Partitions[3].Metadata = new(strings.Repeat("m", 4097))
	req.Topics = append(req.Topics, kmsg.OffsetCommitRequestTopic{Topic: "missing", Partitions: req.Topics[0].Partitions[:1]})
	resp := ask[*kmsg.OffsetCommitResponse](h, req)
	for i, want := range []*kerr.Error{nil, kerr.UnknownTopicOrPartition, kerr.UnknownTopicOrPartition, kerr.OffsetMetadataTooLarge} {
		h.wantCode(resp.Topics[0].Partitions[i].ErrorCode, want)
	}
	h.wantCode(resp.Topics[1].Partitions[0].ErrorCode, kerr.UnknownTopicOrPartition)
	h.equal(len(h.log), 1)

	req.Version = 10
	h.wantCommit(req, kerr.UnknownTopicID)
}

func TestMemberOfAnUnknownGroupCannotCommit(t *testing.T) {
	h, ghost := newHarness(t), identity{id: "ghost", generation: 3}
	req, txnReq := commitRequest(ghost, 1, 0), txnCommitRequest(ghost, 1, 1, 0)
	h.wantCommit(req, kerr.GroupIDNotFound)
	h.wantTxnCommit(txnReq, kerr.IllegalGeneration)
	req.Version, txnReq.Version, txnReq.Topics[0].TopicID = 8, 6, h.topics["t"].ID
	h.wantCommit(req, kerr.IllegalGeneration)
	h.wantTxnCommit(txnReq, kerr.GroupIDNotFound)
	h.equal(h.machine.Deadline(), time.Time{})
}

func TestTransactionalOffsetsWaitForTheirMarker(t *testing.T) {
	for commit, want := range map[bool]int64{true: 2, false: 1} {
		h := newHarness(t)
		a, b := h.formPair(false)
		h.commitTo("t", a, 1)
		h.wantTxnCommit(txnCommitRequest(a, 7, 2, 0), nil)
		h.leave(a) // The next owner must not start from offset 1 meanwhile.
		h.join(&b)
		h.compactAndReload()
		h.wantOffset("t", 1)
		h.wantCode(h.fetch("t", 0, true).ErrorCode, kerr.UnstableOffsetCommit)
		h.wantCode(h.fetch("t", 1, true).ErrorCode, nil)

		h.endTransaction(7, commit)
		h.compactAndReload()
		h.equal(h.fetch("t", 0, true).Offset, want)
	}
}

func TestTheLaterRecordWinsWhateverTheOrderOfMarkers(t *testing.T) {
	h := newHarness(t)
	h.wantTxnCommit(txnCommitRequest(outsider(), 1, 10, 0), nil)
	h.wantTxnCommit(txnCommitRequest(outsider(), 2, 20, 0), nil)
	h.commitTo("t", outsider(), 30)
	h.wantTxnCommit(txnCommitRequest(outsider(), 3, 40, 0), nil)
	h.endTransaction(2, true)
	h.wantOffset("t", 30)
	h.endTransaction(3, true)
	h.endTransaction(1, true)
	h.compactAndReload()
	h.wantOffset("t", 40)
}

func TestAMarkerDoesNotReviveADeletedGroup(t *testing.T) {
	h := newHarness(t)
	h.wantTxnCommit(txnCommitRequest(outsider(), 1, 10, 0), nil)
	h.wantDelete(nil)
	h.endTransaction(1, true)
	h.wantOffset("t", -1)
	h.reload()
	h.equal(h.status(), "")
}

func TestOffsetsExpireOnlyOnceNobodyReadsThem(t *testing.T) {
	for name, start := range map[string]func(*harness) (m identity, keepAlive func()){
		"classic": func(h *harness) (identity, func()) {
			m := h.newID()
			h.join(&m)
			h.sync(m, nil)
			return m, func() { h.wantHeartbeat(m, nil) }
		},
		"consumer": func(h *harness) (identity, func()) {
			m := identity{id: "a"}
			h.report(&m)
			return m, func() { h.beat(&m, bareHeartbeat(m)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			m, keepAlive := start(h)
			h.commitTo("t", m, 1)
			h.commitTo("u", m, 2)
			for end := h.now.Add(retention + time.Minute); h.now.Before(end); h.advance(sessionTimeout - time.Second) {
				keepAlive()
			}
			h.wantOffset("t", 1)
			h.wantOffset("u", -1)

			h.leave(m)
			h.compactAndReload()
			h.advance(retention - time.Minute)
			h.wantOffset("t", 1)
			h.advance(2 * time.Minute)
			h.wantOffset("t", -1)
			h.equal(h.machine.Deadline(), time.Time{})
			h.compactAndReload()
			h.equal(len(h.log), 0)
		})
	}
}

func TestStandaloneOffsetsExpireAfterTheirCommit(t *testing.T) {
	h := newHarness(t)
	brief := commitRequest(outsider(), 1, 1)
	brief.Version, brief.RetentionTimeMillis = 2, 1000
	h.wantCommit(brief, nil)
	h.commitTo("t", outsider(), 1)
	h.commitTo("u", outsider(), 2)
	h.wantTxnCommit(txnCommitRequest(outsider(), 1, 10, 0), nil)
	h.advance(time.Minute)
	h.equal(h.fetch("t", 1, false).Offset, int64(-1))
	h.wantOffset("u", 2)
	h.advance(retention)
	h.wantOffset("u", -1)
	h.wantOffset("t", 1) // An open transaction holds it.
}

func TestOffsetsGoWithTheirTopic(t *testing.T) {
	for name, remove := range map[string]func(*harness){
		"deleted":              func(h *harness) { h.changeTopic("t", 0) },
		"deleted while down":   func(h *harness) { h.putTopic("t", 0); h.reload() },
		"recreated":            func(h *harness) { h.putTopic("t", 0); h.changeTopic("t", 4) },
		"recreated while down": func(h *harness) { h.putTopic("t", 0); h.putTopic("t", 4); h.reload() },
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t)
			h.commitTo("t", outsider(), 1)
			h.commitTo("u", outsider(), 2)
			h.wantTxnCommit(txnCommitRequest(outsider(), 1, 10, 0), nil)
			remove(h)
			h.endTransaction(1, true)
			h.changeTopic("t", 8)
			h.compactAndReload()
			h.wantOffset("t", -1)
			h.wantOffset("u", 2)
			h.equal(len(h.log), 2) // The offset of u, and the marker.
		})
	}
}

func TestOffsetDelete(t *testing.T) {
	h := newHarness(t)
	h.wantCode(h.deleteOffset("t").ErrorCode, kerr.GroupIDNotFound)
	a, _ := h.formPair(false)
	h.commitTo("t", a, 1)
	h.commitTo("u", a, 2)
	for topic, want := range map[string]*kerr.Error{"t": kerr.GroupSubscribedToTopic, "u": nil, "v": kerr.UnknownTopicOrPartition} {
		h.wantCode(h.deleteOffset(topic).Topics[0].Partitions[0].ErrorCode, want)
	}
	h.compactAndReload()
	h.wantOffset("t", 1)
	h.wantOffset("u", -1)
}

// commitLoop returns a function that commits so many partitions, as the runtime would.
func commitLoop(tb testing.TB, partitions int32) func() {
	tb.Helper()
	h := newHarness(tb)
	h.changeTopic("t", partitions)
	a, _ := h.formPair(false)
	call := coordinator.Call{Request: commitRequest(a, 1, sequence(partitions)...)}
	var out coordinator.Effects
	return func() {
		out.Records, out.Replies = out.Records[:0], out.Replies[:0]
		if h.machine.Handle(h.now, call, &out); len(out.Records) != int(partitions) {
			tb.Fatalf("wrote %d records", len(out.Records))
		}
	}
}

func sequence(n int32) (numbers []int32) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

func TestCommitAllocatesOnlyItsRecordsAndReply(t *testing.T) {
	if allocations := testing.AllocsPerRun(20, commitLoop(t, 100)); allocations > 4 {
		t.Errorf("a commit of 100 partitions made %v allocations, want at most 4", allocations)
	}
}

func BenchmarkCommit(b *testing.B) {
	commit := commitLoop(b, 10)
	b.ReportAllocs()
	for b.Loop() {
		commit()
	}
}
