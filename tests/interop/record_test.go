package interop

import (
	"fmt"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// null is how a line spells a nil key or value. kcat chose the word.
const null = "NULL"

// A record is what every client can express.
type record struct {
	key, value []byte
	headers    []kmsg.Header
}

// sampleRecords returns each mix of present and null fields. All have the same
// headers, which is all that kcat can write, and all compress well, as some
// clients send uncompressed what would not shrink.
func sampleRecords(writer string) []record {
	headers := []kmsg.Header{
		{Key: "writer", Value: []byte(writer)},
		{Key: "padding", Value: []byte(strings.Repeat("ab", 150))},
	}
	return []record{
		{[]byte("key"), []byte("张三,1,1980-10-09"), headers},
		{nil, []byte("keyless"), headers},
		{[]byte("tombstone"), nil, headers},
	}
}

// String returns the record as a line: KEY|VALUE|NAME=VALUE,...
func (r record) String() string {
	headers := make([]string, len(r.headers))
	for i, h := range r.headers {
		headers[i] = fmt.Sprintf("%s=%s", h.Key, h.Value)
	}
	return strings.Join([]string{spell(r.key), spell(r.value), strings.Join(headers, ",")}, "|")
}

func spell(field []byte) string {
	if field == nil {
		return null
	}
	return string(field)
}

func lines(records []record) []string { return convert(records, record.String) }

func convert[From, To any](items []From, f func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = f(item)
	}
	return converted
}
