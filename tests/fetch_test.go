package tests

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

const (
	// shortWait is for a fetch that should wait in vain.
	shortWait = 300 * time.Millisecond
	// longWait is for a fetch that should be woken: it outlasts the reader's patience.
	longWait = 2 * wire.Patience
)

func waiting(maxWait time.Duration, req *kmsg.FetchRequest) *kmsg.FetchRequest {
	req.MaxWaitMillis = int32(maxWait.Milliseconds())
	return req
}

// fetchedValues returns the values of each partition in a reply about one topic.
func fetchedValues(t *testing.T, reply *kmsg.FetchResponse) map[int32][]string {
	t.Helper()
	wire.ExpectCode(t, reply.ErrorCode, nil)
	values := make(map[int32][]string)
	for _, topic := range reply.Topics {
		for _, p := range topic.Partitions {
			wire.ExpectCode(t, p.ErrorCode, nil)
			values[p.Partition] = valuesOf(wire.DecodeRecords(t, wire.DecodeBatches(t, p.RecordBatches)...))
		}
	}
	return values
}

// waitOut sends req, which must be held for shortWait, and returns its reply.
func (c client) waitOut(req *kmsg.FetchRequest) *kmsg.FetchResponse {
	c.t.Helper()
	const timerSlack = 10 * time.Millisecond
	start := time.Now()
	reply := wire.Do(c.Conn, waiting(shortWait, req))
	if elapsed := time.Since(start); elapsed < shortWait-timerSlack {
		c.t.Fatalf("a fetch that should wait %v returned after %v", shortWait, elapsed)
	}
	return reply
}

// park sends req on a connection of its own and gives it time to start waiting.
// Nothing tells when it has, so the time is that of another fetch waiting in vain.
func (c client) park(req *kmsg.FetchRequest) wire.Pending[*kmsg.FetchResponse] {
	c.t.Helper()
	parked := wire.Send(dial(c.t, sharedNode).Conn, waiting(longWait, req))
	c.waitOut(wire.Fetch(c.newPartition().At(0)))
	return parked
}

func TestTheFirstBatchIsServedWholeWhateverTheLimits(t *testing.T) {
	c := connect(t)
	topic, large := c.newTopic(3), strings.Repeat("x", 500_000)
	for _, index := range []int32{1, 1, 2} {
		c.Append(topic.Partition(index), wire.Values(large))
	}

	req := wire.WithLimits(1, 1, wire.Fetch(topic.Partition(0).At(0), topic.Partition(1).At(0), topic.Partition(2).At(0)))
	wire.Expect(t, "fetched", fetchedValues(t, wire.Do(c.Conn, req)), map[int32][]string{0: nil, 1: {large}, 2: nil})
}

func TestByteLimitsAreSpentInRequestOrder(t *testing.T) {
	c := connect(t)
	topic, size := c.newTopic(3), len(wire.Values("a").Bytes())
	for index := range int32(3) {
		for _, value := range []string{"a", "b", "c"} {
			c.Append(topic.Partition(index), wire.Values(value))
		}
	}

	req := wire.WithLimits(3*size, 2*size, wire.Fetch(topic.Partition(2).At(0), topic.Partition(0).At(0), topic.Partition(1).At(0)))
	wire.Expect(t, "fetched", fetchedValues(t, wire.Do(c.Conn, req)), map[int32][]string{2: {"a", "b"}, 0: {"a"}, 1: nil})
}

// Such a reply is streamed, with the small partitions' records between the large.
func TestAReplyOfManyMegabytesIsWholeAndWithinItsLimits(t *testing.T) {
	c := connect(t)
	topic, want := c.newTopic(4), make(map[int32][]string)
	var positions []wire.Position
	for index, size := range []int{100_000, 1, 300_000, 5000} {
		p := topic.Partition(int32(index))
		positions = append(positions, p.At(0))
		for letter := range 8 {
			value := strings.Repeat(string(rune('a'+letter)), size)
			if c.Append(p, wire.Values(value)); size*(letter+1) < 1_000_000 {
				want[int32(index)] = append(want[int32(index)], value)
			}
		}
	}
	got := fetchedValues(t, wire.Do(c.Conn, wire.WithLimits(10_000_000, 1_000_000, wire.Fetch(positions...))))
	if !maps.EqualFunc(got, want, slices.Equal) {
		t.Errorf("the partitions have %d, %d, %d and %d records, or they differ", len(got[0]), len(got[1]), len(got[2]), len(got[3]))
	}
}

func TestAFetchThatWaitsForMegabytesGetsAllThatCameMeanwhile(t *testing.T) {
	c := connect(t)
	p, first, second := c.newPartition(), strings.Repeat("a", 400_000), strings.Repeat("b", 200_000)
	c.Append(p, wire.Values(first))
	req := wire.WithLimits(1_000_000, 1_000_000, wire.Fetch(p.At(0)))
	req.MinBytes = 600_000
	parked := c.park(req)
	c.Append(p, wire.Values("small"))
	c.Append(p, wire.Values(second))
	if got := fetchedValues(t, parked.Reply())[0]; !slices.Equal(got, []string{first, "small", second}) {
		t.Errorf("fetched %d records, or they differ", len(got))
	}
}

func TestAnOffsetInsideABatchFetchesTheWholeBatch(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	c.Append(p, wire.Values("0", "1", "2"))
	c.Append(p, wire.Values("3"))
	c.Append(p, wire.Values("4", "5").Compressed(wire.Snappy))

	for offset, want := range []int64{0, 0, 0, 3, 4, 4} {
		batches := wire.DecodeBatches(t, c.FetchOne(p.At(int64(offset))).RecordBatches)
		wire.Expect(t, "first batch", batches[0].FirstOffset, want)
	}
}

func TestTheEndOfTheLogIsEmptyButNotNull(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	c.Append(p, wire.Values("a", "b"))
	c.DeleteBefore(p.At(1))

	reply := c.FetchOne(p.At(2))
	wire.ExpectCode(t, reply.ErrorCode, nil)
	wire.Expect(t, "records", reply.RecordBatches, []byte{})
	wire.Expect(t, "log bounds", bounds(reply), []int64{1, 2, 2})
}

// bounds returns the log start, last stable offset and high watermark.
func bounds(p kmsg.FetchResponseTopicPartition) []int64 {
	return []int64{p.LogStartOffset, p.LastStableOffset, p.HighWatermark}
}

func TestAnOffsetOutOfRangeIsAnsweredAtOnceWithNoOffsets(t *testing.T) {
	c := connect(t)
	topic := c.newTopic(2)
	p, idle := topic.Partition(0), topic.Partition(1)
	c.Append(p, wire.Values("a", "b"))
	c.DeleteBefore(p.At(1))

	for _, offset := range []int64{-1, 0, 3} {
		reply := wire.Do(c.Conn, waiting(longWait, wire.Fetch(p.At(offset), idle.At(0)))).Topics[0].Partitions[0]
		wire.ExpectCode(t, reply.ErrorCode, kerr.OffsetOutOfRange)
		wire.Expect(t, "records", reply.RecordBatches, []byte{})
		wire.Expect(t, "log bounds", bounds(reply), []int64{-1, -1, -1})
	}
}

func TestFetchAnswersForPartitionsThatDoNotExist(t *testing.T) {
	c := connect(t)
	for p, want := range map[wire.Partition]*kerr.Error{
		c.newTopic(1).Partition(1):      kerr.UnknownTopicOrPartition,
		wire.NoSuchTopic().Partition(0): kerr.UnknownTopicID,
	} {
		reply := wire.Do(c.Conn, waiting(longWait, wire.Fetch(p.At(0)))).Topics[0].Partitions[0]
		wire.ExpectCode(t, reply.ErrorCode, want)
		wire.Expect(t, "log bounds", bounds(reply), []int64{-1, -1, -1})
	}
}

func TestAnIdleFetchLastsMaxWait(t *testing.T) {
	c := connect(t)
	reply := c.waitOut(wire.Fetch(c.newPartition().At(0)))
	wire.Expect(t, "fetched", fetchedValues(t, reply), map[int32][]string{0: nil})
}

func TestAFetchDoesNotWaitForRecordsThatAreThere(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	c.Append(p, wire.Values("a"))

	reply := wire.Do(c.Conn, waiting(longWait, wire.Fetch(p.At(0))))
	wire.Expect(t, "fetched", fetchedValues(t, reply), map[int32][]string{0: {"a"}})
}

func TestACommitToAnyPartitionWakesAFetch(t *testing.T) {
	c := connect(t)
	topic := c.newTopic(2)
	parked := c.park(wire.Fetch(topic.Partition(0).At(0), topic.Partition(1).At(0)))

	c.Append(topic.Partition(1), wire.Values("awaited"))
	wire.Expect(t, "fetched", fetchedValues(t, parked.Reply()), map[int32][]string{0: nil, 1: {"awaited"}})
}

func TestAFetchWaitsForMinBytesAcrossPartitions(t *testing.T) {
	c := connect(t)
	topic := c.newTopic(2)
	req := wire.Fetch(topic.Partition(0).At(0), topic.Partition(1).At(0))
	req.MinBytes = int32(2 * len(wire.Values("a").Bytes()))
	c.Append(topic.Partition(0), wire.Values("a"))

	wire.Expect(t, "fetched at maxWait", fetchedValues(t, c.waitOut(req)), map[int32][]string{0: {"a"}, 1: nil})

	parked := c.park(req)
	c.Append(topic.Partition(1), wire.Values("b"))
	wire.Expect(t, "fetched at minBytes", fetchedValues(t, parked.Reply()), map[int32][]string{0: {"a"}, 1: {"b"}})
}

func TestDeletingATopicWakesItsFetches(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	parked := c.park(wire.Fetch(p.At(0)))

	c.deleteTopic(p.Topic)
	// Which error depends on how far the deletion has got; each sends the client to Metadata.
	if err := kerr.ErrorForCode(parked.Reply().Topics[0].Partitions[0].ErrorCode); !kerr.IsRetriable(err) {
		t.Fatalf("got %v, want a retriable error", err)
	}
}
