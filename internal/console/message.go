package console

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A page shows this much of a record. The whole value can be downloaded.
const (
	maxValueBytes, maxLabelBytes = 16 << 10, 256
	maxHeaders                   = 32
	// maxIndented bounds what deep nesting can make of a value.
	maxIndented = 8 * maxValueBytes
)

// message is a record cut down to what a page shows.
type message struct {
	Partition int32
	Offset    int64
	Time      time.Time
	Key       *string // Nil if it is null.
	Headers   []pair
	// MoreHeaders is how many were left out.
	MoreHeaders int
	Size        int64
	Null, Cut   bool
	value       []byte
}

func newMessage(r *kgo.Record) message {
	m := message{
		Partition: r.Partition, Offset: r.Offset, Time: r.Timestamp, MoreHeaders: max(0, len(r.Headers)-maxHeaders),
		Size: int64(len(r.Value)), Null: r.Value == nil, Cut: len(r.Value) > maxValueBytes, value: bytes.Clone(clip(r.Value, maxValueBytes)),
	}
	if r.Key != nil {
		m.Key = new(label(r.Key))
	}
	for _, h := range r.Headers[:len(r.Headers)-m.MoreHeaders] {
		m.Headers = append(m.Headers, pair{label([]byte(h.Key)), label(h.Value)})
	}
	return m
}

// Preview is the start of the value, for one line.
func (m message) Preview(view string) string {
	if view == "hex" {
		return fmt.Sprintf("% x", clip(m.value, maxLabelBytes))
	}
	return label(m.value)
}

// Body is the value as json, text or hex. Any other view picks the first that fits.
func (m message) Body(view string) string {
	var indented bytes.Buffer
	switch {
	case view == "hex", view != "text" && !isText(m.value):
		return hex.Dump(m.value)
	case view != "text" && json.Indent(&indented, m.value, "", "  ") == nil && indented.Len() <= maxIndented:
		return indented.String()
	}
	return strings.ToValidUTF8(string(m.value), "\uFFFD")
}

// label is short text if it can be, and hexadecimal if not.
func label(data []byte) string {
	clipped := clip(data, maxLabelBytes)
	text := string(clipped)
	if !isText(clipped) {
		text = fmt.Sprintf("0x%x", clipped)
	}
	if len(clipped) < len(data) {
		text += "…"
	}
	return text
}

func isText(data []byte) bool {
	return utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}

// clip does not cut through a character.
func clip(data []byte, limit int) []byte {
	if len(data) <= limit {
		return data
	}
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(data[limit]); back++ {
		limit--
	}
	return data[:limit]
}

func (v *visit) downloadValue() {
	defer v.limit(pageTimeout)()
	record, err := v.readRecord()
	if err != nil {
		v.render("error", nil, err)
		return
	}
	v.w.Header().Set("Content-Type", "application/octet-stream")
	v.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="%s-%d-%d"`, record.Topic, record.Partition, record.Offset))
	_, _ = v.w.Write(record.Value) // The visitor may have left.
}

func (v *visit) readRecord() (found *kgo.Record, err error) {
	t, err := v.describeTopic()
	if err != nil {
		return nil, err
	}
	q, err := v.readQuery(t)
	if err == nil {
		err = v.scan(q.cursor, func(r *kgo.Record) step { found = r; return finish }, nil)
	}
	if err == nil && (found == nil || strconv.FormatInt(found.Offset, 10) != v.Query("from")) {
		err = missing("That record is not in the log.")
	}
	return found, err
}
