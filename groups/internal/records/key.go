// Package records reads and writes the records of __consumer_offsets in
// Kafka's formats. Parsed values share no memory with their input.
package records

import (
	"math"

	"github.com/twmb/franz-go/pkg/kbin"
)

// MaxString is the length of the longest string that every record can hold.
const MaxString = math.MaxInt16

// Kind is the number that opens a key and decides the type of its value.
type Kind int16

// The kinds of record that a group coordinator keeps.
const (
	kindLegacyOffset Kind = 0
	KindOffset       Kind = 1
	KindClassicGroup Kind = 2
	KindGroupEpoch   Kind = 3
	KindMember       Kind = 5
	KindTargetEpoch  Kind = 6
	KindTarget       Kind = 7
	KindAssignment   Kind = 8
)

// Key says what a record is about. Fields that its kind lacks are zero.
type Key struct {
	Kind      Kind
	Group     string
	Member    string
	Topic     string
	Partition int32
}

// AppendTo appends the key's encoding to dst.
func (k Key) AppendTo(dst []byte) []byte {
	dst = kbin.AppendString(kbin.AppendInt16(dst, int16(k.Kind)), k.Group)
	switch k.Kind {
	case KindOffset:
		return kbin.AppendInt32(kbin.AppendString(dst, k.Topic), k.Partition)
	case KindMember, KindTarget, KindAssignment:
		return kbin.AppendString(dst, k.Member)
	default:
		return dst
	}
}

// ParseKey decodes a key. Known is false for any kind not listed above.
func ParseKey(src []byte) (key Key, known bool, err error) {
	r := kbin.Reader{Src: src}
	switch kind := Kind(r.Int16()); kind {
	case kindLegacyOffset, KindOffset:
		key = Key{Kind: KindOffset, Group: r.String(), Topic: r.String(), Partition: r.Int32()}
	case KindClassicGroup, KindGroupEpoch, KindTargetEpoch:
		key = Key{Kind: kind, Group: r.String()}
	case KindMember, KindTarget, KindAssignment:
		key = Key{Kind: kind, Group: r.String(), Member: r.String()}
	default:
		return Key{}, false, r.Complete()
	}
	return key, true, r.Complete()
}
