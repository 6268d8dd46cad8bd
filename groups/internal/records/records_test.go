package records

import (
	"encoding/hex"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/groups/internal/assign"
)

// Values as the generated classes of Kafka 4.4 encode them.
const (
	topicID         = "01000000000000000000000000000000"
	kafkaEpoch      = "0000000000070100080000000000000009"
	kafkaTarget     = "000002" + topicID + "0300000000000000020000"
	kafkaAssignment = "000000000007000000060102" + topicID + "0200000000010005020000000302" + topicID + "0200000002010005020000000400"
	kafkaMember     = "0000026900026302680202740272000000050001000c010000000602027002010000"
	kafkaOffsetV3   = "0003000000000000002a0000000700016d0000000000000009"
	kafkaOffsetV4   = "0004000000000000002a00000007026d0000000000000009010010" + topicID
)

func unhex(tb testing.TB, text string) []byte {
	tb.Helper()
	data, err := hex.DecodeString(text)
	if err != nil {
		tb.Fatal(err)
	}
	return data
}

func wantParsed[T any](t *testing.T, data []byte, parse func([]byte) (T, error), want T) {
	t.Helper()
	got, err := parse(data)
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreTypes(kmsg.Tags{})); err != nil || diff != "" {
		t.Errorf("parsing %x: error %v (-want +got):\n%s", data, err, diff)
	}
}

func wantFormat[T any](t *testing.T, golden string, parse func([]byte) (T, error), encode func(T) []byte, value T) {
	t.Helper()
	data := unhex(t, golden)
	if got := hex.EncodeToString(encode(value)); got != golden {
		t.Errorf("%T encodes as\n%s, want\n%s", value, got, golden)
	}
	wantParsed(t, data, parse, value)
	for size := range data {
		if _, err := parse(data[:size]); err == nil {
			t.Errorf("%T parsed from only %d of its %d bytes", value, size, len(data))
		}
	}
}

func TestConsumerGroupValuesMatchKafkas(t *testing.T) {
	first, second := assign.Partition{Topic: [16]byte{1}}, assign.Partition{Topic: [16]byte{1}, Index: 2}
	wantFormat(t, kafkaEpoch, ParseEpoch, Epoch.Encode, Epoch{Number: 7, Stamp: 9})
	wantFormat(t, kafkaTarget, ParseTarget, EncodeTarget, assign.Set{first, second})
	wantFormat(t, kafkaAssignment, ParseAssignment, Assignment.Encode, Assignment{
		Epoch: 7, PreviousEpoch: 6, Progress: Revoking, Assigned: assign.Set{first}, Revoking: assign.Set{second},
		Since: map[assign.Partition]int32{first: 3, second: 4},
	})
	wantFormat(t, kafkaMember, ParseMember, (*Member).Encode, &Member{
		InstanceID: new("i"), ClientID: "c", ClientHost: "h", Topics: []string{"t"}, Regex: "r", RebalanceTimeoutMillis: 5,
		Classic: &ClassicMember{SessionTimeoutMillis: 6, Protocols: []Protocol{{Name: "p", Metadata: []byte{1}}}},
	})
}

func encodeOffset(o Offset) []byte { return o.AppendTo(nil) }

func TestOffsetIsKafkasVersion3AndTheTopicID(t *testing.T) {
	offset := Offset{Offset: 42, LeaderEpoch: 7, Metadata: "m", CommittedAt: 9, ExpiresAt: -1, TopicID: [16]byte{1}}
	if got := hex.EncodeToString(encodeOffset(offset)); got != kafkaOffsetV3+topicID {
		t.Errorf("encoded as %s", got)
	}
	wantParsed(t, encodeOffset(offset), ParseOffset, offset)
	wantParsed(t, unhex(t, kafkaOffsetV4), ParseOffset, offset)
	offset.TopicID = [16]byte{}
	wantParsed(t, unhex(t, kafkaOffsetV3), ParseOffset, offset)

	offset.LeaderEpoch, offset.ExpiresAt, offset.Metadata = -1, 99, ""
	wantParsed(t, encodeOffset(offset), ParseOffset, offset)
	if size := len(offset.AppendTo(Key{Kind: KindOffset}.AppendTo(nil))); size != OffsetOverhead {
		t.Errorf("the largest record without strings has %d bytes, want %d", size, OffsetOverhead)
	}
}

func parseKnownKey(data []byte) (Key, error) {
	key, _, err := ParseKey(data)
	return key, err
}

func encodeKey(k Key) []byte { return k.AppendTo(nil) }

func TestKeys(t *testing.T) {
	for golden, key := range map[string]Key{
		"000100016700017400000002": {Kind: KindOffset, Group: "g", Topic: "t", Partition: 2},
		"0002000167":               {Kind: KindClassicGroup, Group: "g"},
		"0003000167":               {Kind: KindGroupEpoch, Group: "g"},
		"000500016700016d":         {Kind: KindMember, Group: "g", Member: "m"},
		"0006000167":               {Kind: KindTargetEpoch, Group: "g"},
		"000700016700016d":         {Kind: KindTarget, Group: "g", Member: "m"},
		"000800016700016d":         {Kind: KindAssignment, Group: "g", Member: "m"},
	} {
		wantFormat(t, golden, parseKnownKey, encodeKey, key)
	}
}

// survives checks that whatever parses also comes back from its own encoding.
func survives[T any](t *testing.T, data []byte, parse func([]byte) (T, error), encode func(T) []byte) {
	t.Helper()
	if value, err := parse(data); err == nil {
		wantParsed(t, encode(value), parse, value)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{kafkaEpoch, kafkaTarget, kafkaAssignment, kafkaMember, kafkaOffsetV3, kafkaOffsetV4, "0002000167"} {
		f.Add(unhex(f, seed))
	}
	f.Add((&kmsg.GroupMetadataValue{Version: 3, Members: make([]kmsg.GroupMetadataValueMember, 1)}).AppendTo(nil))
	f.Fuzz(func(t *testing.T, data []byte) {
		if len(data) > MaxString {
			return
		}
		if _, known, _ := ParseKey(data); known {
			survives(t, data, parseKnownKey, encodeKey)
		}
		survives(t, data, ParseOffset, encodeOffset)
		survives(t, data, ParseClassicGroup, func(v *kmsg.GroupMetadataValue) []byte { return v.AppendTo(nil) })
		survives(t, data, ParseEpoch, Epoch.Encode)
		survives(t, data, ParseMember, (*Member).Encode)
		survives(t, data, ParseTarget, EncodeTarget)
		survives(t, data, ParseAssignment, Assignment.Encode)
	})
}
