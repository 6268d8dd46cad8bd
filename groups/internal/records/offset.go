package records

import (
	"bytes"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// OffsetOverhead bounds the size of an offset's key and value, strings aside.
const OffsetOverhead = 54

// Offset is the value of a KindOffset record. Times are Unix milliseconds.
type Offset struct {
	Offset      int64
	LeaderEpoch int32
	Metadata    string
	CommittedAt int64
	// ExpiresAt is set by old clients that choose their retention, else -1.
	ExpiresAt int64
	// TopicID is the topic's id at the time of the commit, or zero if unknown.
	TopicID [16]byte
}

// AppendTo appends the value's encoding to dst.
//
// Version 4 has a field for the topic id, but lag monitors such as Burrow stop
// at version 3. So the id trails an older version, where readers ignore it.
func (o Offset) AppendTo(dst []byte) []byte {
	value := kmsg.OffsetCommitValue{
		Version:         3,
		Offset:          o.Offset,
		LeaderEpoch:     o.LeaderEpoch,
		Metadata:        o.Metadata,
		CommitTimestamp: o.CommittedAt,
		ExpireTimestamp: o.ExpiresAt,
	}
	if o.ExpiresAt != -1 {
		value.Version = 1 // The only one with an expiry time.
	}
	return append(value.AppendTo(dst), o.TopicID[:]...)
}

// ParseOffset decodes any version of the value.
func ParseOffset(src []byte) (Offset, error) {
	r := reader{kbin.Reader{Src: src}}
	version, err := r.version(4)
	if err != nil {
		return Offset{}, err
	}
	o := Offset{Offset: r.Int64(), LeaderEpoch: -1, ExpiresAt: -1}
	if version >= 3 {
		o.LeaderEpoch = r.Int32()
	}
	if version == 4 {
		o.Metadata, o.CommittedAt = r.CompactString(), r.Int64()
		r.tags(func(field *reader) { o.TopicID = field.Uuid() })
		return o, r.Complete()
	}
	o.Metadata, o.CommittedAt = r.String(), r.Int64()
	if version == 1 {
		o.ExpiresAt = r.Int64()
	}
	if len(r.Src) == len(o.TopicID) {
		o.TopicID = r.Uuid()
	}
	return o, r.Complete()
}

// ParseClassicGroup decodes any version of a KindClassicGroup value.
func ParseClassicGroup(src []byte) (*kmsg.GroupMetadataValue, error) {
	r := reader{kbin.Reader{Src: src}}
	if _, err := r.version(4); err != nil {
		return nil, err
	}
	value := new(kmsg.GroupMetadataValue)
	return value, value.ReadFrom(bytes.Clone(src))
}
