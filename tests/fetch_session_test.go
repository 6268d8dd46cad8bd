package tests

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

// A fetchSession numbers a consumer's incremental fetches.
type fetchSession struct {
	client
	id, epoch int32
}

func (c client) openSession(offsets ...wire.Position) *fetchSession {
	c.t.Helper()
	reply := wire.Do(c.Conn, wire.SessionFetch(0, 0, offsets...))
	wire.Expect(c.t, "partitions in a full fetch", len(fetchedValues(c.t, reply)), len(offsets))
	if reply.SessionID == 0 {
		c.t.Fatal("the broker declined a session")
	}
	return &fetchSession{client: c, id: reply.SessionID}
}

// next returns the session's next request, which names only what has changed.
func (s *fetchSession) next(offsets ...wire.Position) *kmsg.FetchRequest {
	s.epoch++
	return wire.SessionFetch(s.id, s.epoch, offsets...)
}

func (s *fetchSession) expect(req *kmsg.FetchRequest, want map[int32][]string) {
	s.t.Helper()
	wire.Expect(s.t, "fetched", fetchedValues(s.t, wire.Do(s.Conn, req)), want)
}

func TestASessionRemembersOffsetsAndReportsOnlyNews(t *testing.T) {
	c := connect(t)
	topic := c.newTopic(2)
	busy := topic.Partition(1)
	s := c.openSession(topic.Partition(0).At(0), busy.At(0))

	s.expect(s.next(), map[int32][]string{})
	c.Append(busy, wire.Values("a"))
	s.expect(s.next(), map[int32][]string{1: {"a"}})
	s.expect(s.next(), map[int32][]string{1: {"a"}}) // Only the client moves its offset.
	s.expect(s.next(busy.At(1)), map[int32][]string{})
}

func TestASessionReportsAMovedLogStartOnce(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	c.Append(p, wire.Values("a", "b"))
	s := c.openSession(p.At(2))

	c.DeleteBefore(p.At(1))
	s.expect(s.next(), map[int32][]string{0: nil})
	s.expect(s.next(), map[int32][]string{})
}

func TestASessionReportsAnErrorEveryTime(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	s := c.openSession(p.At(0))

	for _, req := range []*kmsg.FetchRequest{s.next(p.At(9)), s.next()} {
		wire.ExpectCode(t, wire.Do(c.Conn, req).Topics[0].Partitions[0].ErrorCode, kerr.OffsetOutOfRange)
	}
}

func TestPartitionsJoinAndLeaveASession(t *testing.T) {
	c := connect(t)
	topic := c.newTopic(2)
	leaving, joining := topic.Partition(0), topic.Partition(1)
	s := c.openSession(leaving.At(0))
	c.Append(leaving, wire.Values("unwanted"))

	s.expect(wire.Forgetting(leaving, s.next(joining.At(0))), map[int32][]string{1: nil})
	c.Append(joining, wire.Values("wanted"))
	s.expect(s.next(), map[int32][]string{1: {"wanted"}})
}

func TestASessionServesItsPartitionsInTurn(t *testing.T) {
	c := connect(t)
	topic := c.newTopic(3)
	s := c.openSession(topic.Partition(0).At(0), topic.Partition(1).At(0), topic.Partition(2).At(0))
	for index := range int32(3) {
		c.Append(topic.Partition(index), wire.Values("a"))
	}
	roomForOneBatch := func() *kmsg.FetchRequest { return wire.WithLimits(1, 1, s.next()) }

	// The first reply also tells of the other partitions' new high watermarks.
	s.expect(roomForOneBatch(), map[int32][]string{0: {"a"}, 1: nil, 2: nil})
	for _, index := range []int32{1, 2, 0} {
		s.expect(roomForOneBatch(), map[int32][]string{index: {"a"}})
	}
}

func TestAnIdleSessionWaitsAndIsWoken(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	c.Append(p, wire.Values("read"))
	s := c.openSession(p.At(1))

	for range 2 {
		wire.Expect(t, "fetched while idle", fetchedValues(t, c.waitOut(s.next())), map[int32][]string{})
	}
	parked := c.park(s.next())
	c.Append(p, wire.Values("new"))
	wire.Expect(t, "fetched", fetchedValues(t, parked.Reply()), map[int32][]string{0: {"new"}})
}

func TestAWrongSessionEpochIsRefusedAndTheSessionSurvives(t *testing.T) {
	c := connect(t)
	s := c.openSession(c.newPartition().At(0))
	first := s.next()
	s.expect(first, map[int32][]string{})

	wire.ExpectCode(t, wire.Do(c.Conn, first).ErrorCode, kerr.InvalidFetchSessionEpoch)
	wire.ExpectCode(t, wire.Do(c.Conn, wire.SessionFetch(s.id, 7)).ErrorCode, kerr.InvalidFetchSessionEpoch)
	s.expect(s.next(), map[int32][]string{})
}

func TestAClosedSessionIsGone(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	s := c.openSession(p.At(0))

	wire.Expect(t, "session id", wire.Do(c.Conn, wire.SessionFetch(s.id, -1, p.At(0))).SessionID, 0)
	wire.ExpectCode(t, wire.Do(c.Conn, s.next()).ErrorCode, kerr.FetchSessionIDNotFound)
}
