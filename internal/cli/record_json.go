package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"
)

// jsonRecord is a record as consume prints it and produce reads it. Produce
// ignores where it came from.
type jsonRecord struct {
	Topic     string       `json:"topic"`
	Partition int32        `json:"partition"`
	Offset    int64        `json:"offset"`
	Timestamp time.Time    `json:"timestamp"`
	Key       jsonBytes    `json:"key"`
	Value     jsonBytes    `json:"value"`
	Headers   []jsonHeader `json:"headers,omitempty"`
}

type jsonHeader struct {
	Key   string    `json:"key"`
	Value jsonBytes `json:"value"`
}

// jsonBytes is null, a string, or {"base64": "..."} if it is not UTF-8.
type jsonBytes []byte

type base64Object struct {
	Base64 []byte `json:"base64"`
}

func (b jsonBytes) MarshalJSON() ([]byte, error) {
	switch {
	case b == nil:
		return []byte("null"), nil
	case utf8.Valid(b):
		return appendJSON(nil, string(b))
	}
	return json.Marshal(base64Object{b})
}

// UnmarshalJSON takes any other JSON value as its own text.
func (b *jsonBytes) UnmarshalJSON(data []byte) (err error) {
	var (
		text   *string
		object map[string]json.RawMessage
	)
	switch {
	case json.Unmarshal(data, &text) == nil:
		if text != nil {
			*b = append(jsonBytes{}, *text...)
		}
	case json.Unmarshal(data, &object) == nil && len(object) == 1 && object["base64"] != nil:
		err = json.Unmarshal(object["base64"], (*[]byte)(b))
	default:
		*b = bytes.Clone(data)
	}
	return err
}

// appendJSON appends a line of JSON.
func appendJSON(dst []byte, value any) ([]byte, error) {
	buffer := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return buffer.Bytes(), err
}

func newJSONRecord(r *kgo.Record) jsonRecord {
	j := jsonRecord{Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Timestamp: r.Timestamp.UTC(), Key: r.Key, Value: r.Value}
	if year := j.Timestamp.Year(); year < 0 || year > 9999 { // RFC 3339 cannot say it.
		j.Timestamp = time.Time{}
	}
	for _, h := range r.Headers {
		j.Headers = append(j.Headers, jsonHeader{h.Key, h.Value})
	}
	return j
}

// parseJSONRecord refuses unknown fields, lest a line that is not a record
// become an empty one.
func parseJSONRecord(line []byte, r *kgo.Record) error {
	if !utf8.Valid(line) {
		return errors.New(`JSON must be UTF-8; give other bytes as {"base64": "..."}`)
	}
	var j *jsonRecord
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&j); err != nil {
		return err
	} else if j == nil || len(bytes.TrimSpace(line[decoder.InputOffset():])) > 0 {
		return errors.New("expected one JSON object")
	}
	r.Key, r.Value, r.Timestamp = j.Key, j.Value, j.Timestamp
	for _, h := range j.Headers {
		r.Headers = append(r.Headers, kgo.RecordHeader{Key: h.Key, Value: h.Value})
	}
	return nil
}
