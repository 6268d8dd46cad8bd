package actors

import (
	"bytes"
	"encoding/binary"
	"log/slog"
	"reflect"
	"testing"

	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/troupe-broker/troupe/actors/mesh"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// fill gives every field a value of its own, so that one missing from a layout is noticed.
func fill(v reflect.Value, next *byte) {
	switch *next++; {
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, next)
		}
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.Slice:
		v.SetBytes([]byte{*next})
	default:
		v.SetInt(int64(*next))
	}
}

func everyMessage() []any {
	var a partitions.Append
	var ack partitions.Ack
	fill(reflect.ValueOf(&a).Elem(), new(byte))
	fill(reflect.ValueOf(&ack).Elem(), new(byte))
	id := controller.PartitionID{Topic: controller.TopicID{1, 2}, Partition: 3}
	return []any{
		&replicate{partition: id, Append: a}, &replicate{}, &acknowledge{id, ack}, &joinRequest{1<<63 + 5},
		&call{7, quorumCall, []byte("body")}, &reply{7, []byte{}}, &reply{7, nil},
		&raftpb.Message{Type: new(raftpb.MsgApp), To: new(uint64(2)), Entries: []*raftpb.Entry{{Data: []byte("entry")}}},
	}
}

func TestABundleOfEveryMessageComesThroughWhole(t *testing.T) {
	var bundle []byte
	for _, message := range everyMessage() {
		bundle = encodeMessage(bundle, message)
	}
	for _, want := range everyMessage() {
		got, rest, err := decodeMessage(bundle)
		same := reflect.DeepEqual(got, want)
		if raft, ok := got.(*raftpb.Message); ok {
			same = proto.Equal(raft, want.(*raftpb.Message))
		}
		if bundle = rest; err != nil || !same {
			t.Fatalf("got %+v and error %v, want %+v", got, err, want)
		}
	}
}

func TestAMessageCutShortIsRefused(t *testing.T) {
	for _, message := range everyMessage() {
		whole := encodeMessage(nil, message)
		for size := range whole {
			if _, _, err := decodeMessage(whole[:size]); err == nil {
				t.Errorf("%d of the %d bytes of a %T were accepted", size, len(whole), message)
			}
		}
	}
}

func TestFieldsFromANewerVersionAreSkipped(t *testing.T) {
	newer := append(encodeMessage(nil, &joinRequest{5}), "more"...)
	binary.BigEndian.PutUint32(newer, uint32(len(newer)-4))
	if got, rest, err := decodeMessage(newer); err != nil || len(rest) > 0 || !reflect.DeepEqual(got, &joinRequest{5}) {
		t.Errorf("got %+v, %d more bytes and error %v", got, len(rest), err)
	}
}

func TestAKindFromANewerVersionCostsNoOtherMessage(t *testing.T) {
	n, answer := new(Node), make(chan []byte, 1)
	n.Logger = slog.New(slog.DiscardHandler)
	n.calls.waiting.Store(int64(7), answer)
	newer := encodeMessage(nil, &joinRequest{5})
	newer[4] = 100
	if n.receive(mesh.Control, 2, encodeMessage(newer, &reply{7, nil})); len(answer) == 0 {
		t.Error("the reply that came after it was dropped")
	}
}

func FuzzDecodeMessage(f *testing.F) {
	for _, message := range everyMessage() {
		f.Add(encodeMessage(nil, message))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		message, rest, err := decodeMessage(data)
		if err == nil && len(rest) >= len(data) {
			t.Fatal("a message took up no bytes")
		} else if err != nil || message == nil {
			return
		}
		encoded := encodeMessage(nil, message)
		if again, _, err := decodeMessage(encoded); err != nil || !bytes.Equal(encodeMessage(nil, again), encoded) {
			t.Fatalf("%+v changed on a round trip, with error %v", message, err)
		}
	})
}
