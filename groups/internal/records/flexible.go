package records

import (
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
)

// reader adds the building blocks of Kafka's flexible encoding to kbin's.
// Like kbin's, its failures are sticky and surface in Complete.
type reader struct{ kbin.Reader }

func (r *reader) version(newest int16) (int16, error) {
	version := r.Int16()
	if version < 0 || version > newest {
		return 0, fmt.Errorf("unknown value version %d", version)
	}
	return version, r.Complete()
}

func (r *reader) fail() { r.Span(-1) }

// tags reads the tagged fields that end a struct. No record here defines a tag
// other than 0, which goes to readFirst unless that is nil.
func (r *reader) tags(readFirst func(field *reader)) {
	for count := r.Uvarint(); count > 0 && r.Ok(); count-- {
		tag := r.Uvarint()
		field := reader{kbin.Reader{Src: r.Span(int(r.Uvarint()))}}
		if tag == 0 && readFirst != nil {
			readFirst(&field)
		}
		if !field.Ok() {
			r.fail()
		}
	}
}

func readArray[T any](r *reader, readItem func() T) (items []T) {
	for count := r.CompactArrayLen(); count > 0 && r.Ok(); count-- {
		items = append(items, readItem())
	}
	return items
}

// parseValue decodes a value whose only version is 0.
func parseValue[T any](src []byte, read func(*reader) T) (value T, err error) {
	r := reader{kbin.Reader{Src: src}}
	if _, err := r.version(0); err != nil {
		return value, err
	}
	value = read(&r)
	return value, r.Complete()
}

// newValue starts a value whose only version is 0.
func newValue() []byte { return kbin.AppendInt16(make([]byte, 0, 128), 0) }

// appendTags ends a struct, with first as its tag 0 unless that is nil.
func appendTags(dst, first []byte) []byte {
	if first == nil {
		return append(dst, 0)
	}
	return append(kbin.AppendUvarint(append(dst, 1, 0), uint32(len(first))), first...)
}

func appendArray[T any](dst []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	dst = kbin.AppendCompactArrayLen(dst, len(items))
	for _, item := range items {
		dst = appendItem(dst, item)
	}
	return dst
}
