package records

import (
	"github.com/twmb/franz-go/pkg/kbin"

	"github.com/troupe-broker/troupe/groups/internal/assign"
)

// Epoch is the value of two kinds of record, which share a layout.
type Epoch struct {
	Number int32
	// Stamp is a hash of the subscribed topics in a KindGroupEpoch record, and
	// the time of the assignment, in Unix milliseconds, in a KindTargetEpoch.
	Stamp int64
}

// Encode returns the value's encoding.
func (e Epoch) Encode() []byte {
	return appendTags(kbin.AppendInt32(newValue(), e.Number), kbin.AppendInt64(nil, e.Stamp))
}

// ParseEpoch decodes the value.
func ParseEpoch(src []byte) (Epoch, error) {
	return parseValue(src, func(r *reader) Epoch {
		e := Epoch{Number: r.Int32()}
		r.tags(func(field *reader) { e.Stamp = field.Int64() })
		return e
	})
}

// EncodeTarget returns the value of a KindTarget record: the partitions that
// a member is meant to end up with.
func EncodeTarget(target assign.Set) []byte {
	return appendTags(appendSet(newValue(), target, nil), nil)
}

// ParseTarget decodes the value.
func ParseTarget(src []byte) (assign.Set, error) {
	return parseValue(src, func(r *reader) assign.Set {
		target := readSet(r, func(assign.Partition, int32) {}, 0)
		r.tags(nil)
		return target
	})
}

// Progress is how far a member has come towards its target.
type Progress int8

const (
	// Stable members have their whole target.
	Stable Progress = iota
	// Revoking members have yet to confirm that they gave partitions up.
	Revoking
	// Waiting members lack partitions that others still hold.
	Waiting
)

// Assignment is the value of a KindAssignment record: what a member holds now.
type Assignment struct {
	Epoch         int32
	PreviousEpoch int32
	Progress      Progress
	Assigned      assign.Set
	Revoking      assign.Set
	// Since has the epoch at which the member got each partition of either set.
	Since map[assign.Partition]int32
}

// Encode returns the value's encoding.
func (a Assignment) Encode() []byte {
	dst := kbin.AppendInt32(kbin.AppendInt32(newValue(), a.Epoch), a.PreviousEpoch)
	dst = kbin.AppendInt8(dst, int8(a.Progress))
	return appendTags(appendSet(appendSet(dst, a.Assigned, a.Since), a.Revoking, a.Since), nil)
}

// ParseAssignment decodes the value.
func ParseAssignment(src []byte) (Assignment, error) {
	return parseValue(src, func(r *reader) Assignment {
		a := Assignment{Epoch: r.Int32(), PreviousEpoch: r.Int32(), Progress: Progress(r.Int8())}
		a.Since = make(map[assign.Partition]int32)
		note := func(p assign.Partition, epoch int32) { a.Since[p] = epoch }
		a.Assigned = readSet(r, note, a.Epoch)
		a.Revoking = readSet(r, note, a.Epoch)
		r.tags(nil)
		return a
	})
}

// appendSet writes partitions by topic, with their epochs unless since is nil.
func appendSet(dst []byte, set assign.Set, since map[assign.Partition]int32) []byte {
	var body []byte
	topics := 0
	for topic, indexes := range set.ByTopic() {
		var epochs []byte
		if since != nil {
			epochs = appendArray(nil, indexes, func(dst []byte, index int32) []byte {
				return kbin.AppendInt32(dst, since[assign.Partition{Topic: topic, Index: index}])
			})
		}
		body = appendTags(appendArray(kbin.AppendUuid(body, topic), indexes, kbin.AppendInt32), epochs)
		topics++
	}
	return append(kbin.AppendCompactArrayLen(dst, topics), body...)
}

// readSet tells note each partition's epoch, or fallback where there is none.
func readSet(r *reader, note func(assign.Partition, int32), fallback int32) assign.Set {
	var list []assign.Partition
	for topics := r.CompactArrayLen(); topics > 0 && r.Ok(); topics-- {
		first := len(list)
		list = assign.Append(list, r.Uuid(), readArray(r, r.Int32))
		var epochs []int32
		r.tags(func(field *reader) { epochs = readArray(field, field.Int32) })
		for i, p := range list[first:] {
			if i < len(epochs) {
				note(p, epochs[i])
			} else {
				note(p, fallback)
			}
		}
	}
	return assign.NewSet(list)
}
