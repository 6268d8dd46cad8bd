package tests

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

func TestPipelinedRequestsRunAndAreAnsweredInOrder(t *testing.T) {
	c := connect(t)
	idle, p := c.newPartition(), c.newPartition()
	producer := c.NewProducer()

	fetch := wire.Send(c.Conn, waiting(200*time.Millisecond, wire.Fetch(idle.At(0))))
	var produces []wire.Pending[*kmsg.ProduceResponse]
	for sequence := range int32(5) {
		batch := wire.Values(fmt.Sprint(sequence)).From(producer, sequence)
		produces = append(produces, wire.Send(c.Conn, wire.Produce(p.Write(batch))))
	}
	metadata := wire.Send(c.Conn, wire.Metadata())

	fetch.Reply()
	for i, produce := range produces {
		wire.Expect(t, "offset", produce.Reply().Topics[0].Partitions[0].BaseOffset, int64(i))
	}
	metadata.Reply()
	c.expectValues(p, "0", "1", "2", "3", "4")
}

func TestPipelinedRequestsSeeTheEffectsOfEarlierOnes(t *testing.T) {
	c := connect(t)
	p := c.newPartition()

	produce := wire.Send(c.Conn, wire.Produce(p.Write(wire.Values("a"))))
	latest := wire.Send(c.Conn, wire.ListOffsets(p.At(wire.LatestOffset)))
	fetch := wire.Send(c.Conn, wire.Fetch(p.At(0)))

	produce.Reply()
	wire.Expect(t, "latest offset", latest.Reply().Topics[0].Partitions[0].Offset, 1)
	wire.Expect(t, "fetched", fetchedValues(t, fetch.Reply()), map[int32][]string{0: {"a"}})
}

func TestPipelinedFetchDoesNotSeeALaterProduce(t *testing.T) {
	c := connect(t)
	p := c.newPartition()

	fetch := wire.Send(c.Conn, waiting(200*time.Millisecond, wire.Fetch(p.At(0))))
	produce := wire.Send(c.Conn, wire.Produce(p.Write(wire.Values("later"))))

	wire.Expect(t, "fetched", fetchedValues(t, fetch.Reply()), map[int32][]string{0: nil})
	wire.ExpectCode(t, produce.Reply().Topics[0].Partitions[0].ErrorCode, nil)
}

func TestAFrameMayArriveInPieces(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	req := wire.Produce(p.Write(wire.Values("piecemeal")))

	for piece := range slices.Chunk(c.Frame(req), 3) {
		c.Write(piece)
	}
	wire.Check(t, c.Read(req.ResponseKind()))
	c.expectValues(p, "piecemeal")
}

func TestAcksZeroIsNotAnswered(t *testing.T) {
	c := connect(t)
	p := c.newPartition()

	wire.Send(c.Conn, wire.WithAcks(0, wire.Produce(p.Write(wire.Values("unanswered")))))
	wire.Expect(t, "offset in the next reply", c.Append(p, wire.Values("answered")), 1)
}

func TestAcksZeroClosesTheConnectionIfAPartitionFails(t *testing.T) {
	c := connect(t)
	topic := c.newTopic(1)
	good, missing := topic.Partition(0), topic.Partition(1)

	doomed := dial(t, sharedNode)
	wire.Send(doomed.Conn, wire.WithAcks(0, wire.Produce(good.Write(wire.Values("kept")), missing.Write(wire.Values("lost")))))
	doomed.ExpectClosed()
	c.awaitLogEnd(good, 1)
}

func TestRequestsStillRunAfterTheClientHangsUp(t *testing.T) {
	c := connect(t)
	p := c.newPartition()

	hasty := dial(t, sharedNode)
	for _, value := range []string{"a", "b", "c"} {
		wire.Send(hasty.Conn, wire.WithAcks(0, wire.Produce(p.Write(wire.Values(value)))))
	}
	hasty.Close()
	c.awaitLogEnd(p, 3)
	c.expectValues(p, "a", "b", "c")
}

func TestAcksOneIsAnsweredWithTheOffset(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	c.Append(p, wire.Values("a", "b"))

	reply := wire.Do(c.Conn, wire.WithAcks(1, wire.Produce(p.Write(wire.Values("c")))))
	wire.Expect(t, "offset", reply.Topics[0].Partitions[0].BaseOffset, 2)
	c.awaitLogEnd(p, 3)
}

func TestOtherAcksAreRefused(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	for _, acks := range []int16{-2, 2} {
		c.expectRefused(p, wire.WithAcks(acks, wire.Produce(p.Write(wire.Values("a")))), kerr.InvalidRequiredAcks)
	}
}

func TestAMalformedFrameClosesOnlyItsConnection(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	bystander := dial(t, sharedNode)
	parked := wire.Send(bystander.Conn, waiting(wire.Patience, wire.Fetch(p.At(0))))

	for name, frame := range malformedFrames(p) {
		t.Run(name, func(t *testing.T) {
			offender := dial(t, sharedNode)
			offender.Write(frame)
			offender.ExpectClosed()
		})
	}

	c.Append(p, wire.Values("undisturbed"))
	wire.Expect(t, "fetched", fetchedValues(t, parked.Reply()), map[int32][]string{0: {"undisturbed"}})
}

func malformedFrames(p wire.Partition) map[string][]byte {
	const sizeBytes = 4
	sized := func(payload []byte) []byte {
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
	}
	encode := func(req kmsg.Request) []byte { return kmsg.NewRequestFormatter().AppendRequest(nil, req, 1) }
	produce := func(version int16) []byte { return encode(wire.At(version, wire.Produce(p.Write(wire.Values("a"))))) }
	const metadataV1Header = "\x00\x03\x00\x01\x00\x00\x00\x01\xff\xff"
	return map[string][]byte{
		"negative size":               {0xff, 0xff, 0xff, 0xfe},
		"size above the limit":        {0x7f, 0xff, 0xff, 0xff},
		"empty":                       sized(nil),
		"cut-off header":              sized([]byte{0, 3, 0}),
		"client id longer than frame": sized([]byte("\x00\x03\x00\x01\x00\x00\x00\x01\x7f\xffx")),
		"unknown API":                 sized([]byte("\x7f\x00\x00\x00\x00\x00\x00\x01\xff\xff")),
		"negative API":                sized([]byte("\xff\xff\x00\x00\x00\x00\x00\x01\xff\xff")),
		"no body":                     sized([]byte(metadataV1Header)),
		"array longer than frame":     sized([]byte(metadataV1Header + "\x7f\xff\xff\xff")),
		"cut-off body":                sized(produce(9)[sizeBytes:60]),
		"listed but retired version":  produce(2),
		"version too old":             encode(wire.At(3, wire.Fetch(p.At(0)))),
		"version too new":             encode(wire.At(99, wire.Metadata())),
		"HTTP":                        []byte("GET / HTTP/1.1\r\n\r\n"),
	}
}

func TestAnUnfinishedFrameHoldsUpNobodyAndHasNoEffect(t *testing.T) {
	c := connect(t)
	p := c.newPartition()
	stalled := dial(t, sharedNode)
	frame := stalled.Frame(wire.Produce(p.Write(wire.Values("unfinished"))))

	stalled.Write(frame[:len(frame)-1])
	c.Append(p, wire.Values("during"))
	stalled.Close()
	c.Append(p, wire.Values("after"))
	c.expectValues(p, "during", "after")
}

// awaitLogEnd waits for writes whose commit no reply announces.
func (c client) awaitLogEnd(p wire.Partition, want int64) {
	c.t.Helper()
	wire.Await(c.t, fmt.Sprint("the log to end at ", want), func() bool { return c.LogEnd(p) == want })
}
