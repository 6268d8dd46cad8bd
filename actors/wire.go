package actors

import (
	"encoding/binary"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// replicate and acknowledge pass between the replicas of a partition.
type (
	replicate struct {
		partition controller.PartitionID
		partitions.Append
		received time.Time // Set by a follower that traces.
	}
	acknowledge struct {
		partition controller.PartitionID
		partitions.Ack
	}
)

// Between nodes, a message is its length, one of these bytes, and its fields.
// A node skips kinds that it does not know, and fields at the end, so both can be
// added. Any other change takes a new version in the mesh's subjects.
const (
	replicateKind = iota + 1
	acknowledgeKind
	raftKind
	joinKind
	callKind
	replyKind
)

// fields moves a message's fields to or from the wire, so that each layout is
// written down once. It reads if in is set.
type fields struct {
	out []byte
	in  *kbin.Reader
}

func field[T any](f *fields, value *T, read func(*kbin.Reader) T, write func([]byte, T) []byte) {
	if f.in != nil {
		*value = read(f.in)
	} else {
		f.out = write(f.out, *value)
	}
}

func (f *fields) bool(v *bool)   { field(f, v, (*kbin.Reader).Bool, kbin.AppendBool) }
func (f *fields) int32(v *int32) { field(f, v, (*kbin.Reader).Int32, kbin.AppendInt32) }
func (f *fields) int64(v *int64) { field(f, v, (*kbin.Reader).Int64, kbin.AppendInt64) }
func (f *fields) bytes(v *[]byte) {
	field(f, v, (*kbin.Reader).NullableBytes, kbin.AppendNullableBytes)
}

func (f *fields) partition(id *controller.PartitionID) {
	field(f, (*[16]byte)(&id.Topic), (*kbin.Reader).Uuid, kbin.AppendUuid)
	f.int32(&id.Partition)
}

func (f *fields) marks(m *partitions.Marks) {
	f.int64(&m.Start)
	f.int64(&m.HighWatermark)
	f.int64(&m.Everywhere)
}

func (m *replicate) layout(f *fields) {
	f.partition(&m.partition)
	f.int32(&m.Leader)
	f.int32(&m.Epoch)
	f.int64(&m.EpochStart)
	f.int64(&m.Previous)
	f.int32(&m.PreviousEpoch)
	f.marks(&m.Marks)
	f.int32(&m.Attempt)
	f.int64(&m.CleanTo)
	f.bytes(&m.Origin)
	f.bytes(&m.Batches)
}

func (m *acknowledge) layout(f *fields) {
	f.partition(&m.partition)
	f.int32(&m.Follower)
	f.int64(&m.BrokerEpoch)
	f.int32(&m.Epoch)
	f.int64(&m.Verified)
	f.int64(&m.Durable)
	f.marks(&m.Marks)
	f.bool(&m.Refused)
	f.int32(&m.Attempt)
	f.int32(&m.HintEpoch)
	f.int64(&m.HintEnd)
}

func (m *joinRequest) layout(f *fields) {
	id := int64(m.raftID)
	f.int64(&id)
	m.raftID = uint64(id)
}

func (m *call) layout(f *fields) {
	f.int64(&m.id)
	f.int32((*int32)(&m.kind))
	f.bytes(&m.body)
}

func (m *reply) layout(f *fields) {
	f.int64(&m.id)
	f.bytes(&m.body)
}

type laidOut interface{ layout(*fields) }

func encodeMessage(dst []byte, message any) []byte {
	start, kind := len(dst), byte(0)
	f := fields{out: append(dst, 0, 0, 0, 0, 0)}
	switch m := message.(type) {
	case *replicate:
		kind = replicateKind
	case *acknowledge:
		kind = acknowledgeKind
	case *joinRequest:
		kind = joinKind
	case *call:
		kind = callKind
	case *reply:
		kind = replyKind
	case *raftpb.Message:
		var err error
		kind = raftKind
		f.out, err = proto.MarshalOptions{}.MarshalAppend(f.out, m)
		must(err)
	}
	if kind != raftKind {
		message.(laidOut).layout(&f)
	}
	binary.BigEndian.PutUint32(f.out[start:], uint32(len(f.out)-start-4))
	f.out[start+4] = kind
	return f.out
}

// decodeMessage reads the first message of a bundle, whose bytes it goes on using.
// The message is nil if it is of a newer version's kind.
func decodeMessage(bundle []byte) (message any, rest []byte, err error) {
	outer := kbin.Reader{Src: bundle}
	f := fields{in: &kbin.Reader{Src: outer.Bytes()}}
	var m laidOut
	switch f.in.Int8() {
	case replicateKind:
		m = new(replicate)
	case acknowledgeKind:
		m = new(acknowledge)
	case joinKind:
		m = new(joinRequest)
	case callKind:
		m = new(call)
	case replyKind:
		m = new(reply)
	case raftKind:
		raft := new(raftpb.Message)
		return raft, outer.Src, proto.Unmarshal(f.in.Src, raft)
	default:
		return nil, outer.Src, f.in.Complete()
	}
	m.layout(&f)
	return m, outer.Src, f.in.Complete()
}
