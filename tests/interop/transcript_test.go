package interop

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/tests/wire"
)

// A transcript holds every field of a session's replies, under a path such as
// "too large: Topics[plain].Partitions[0].ErrorCode".
type transcript map[string]string

// absent stands for a field that a reply does not have.
const absent = "absent"

func (tr transcript) String() string {
	var lines strings.Builder
	for _, path := range slices.Sorted(maps.Keys(tr)) {
		fmt.Fprintf(&lines, "%s = %s\n", path, tr[path])
	}
	return lines.String()
}

// diff lists the fields that differ, one on each line.
func (tr transcript) diff(other transcript) string {
	var report fieldReport
	cmp.Equal(tr, other, cmp.Reporter(&report))
	return report.lines.String()
}

// A fieldReport is a cmp.Reporter that, unlike cmp.Diff, omits what is equal.
type fieldReport struct {
	path  cmp.Path
	lines strings.Builder
	// unmatched is the latest list element that only one side has. Its fields
	// come next, and would say nothing new.
	unmatched string
}

func (r *fieldReport) PushStep(step cmp.PathStep) { r.path = append(r.path, step) }
func (r *fieldReport) PopStep()                   { r.path = r.path[:len(r.path)-1] }

func (r *fieldReport) Report(result cmp.Result) {
	entry, isEntry := r.path.Last().(cmp.MapIndex)
	if !isEntry || result.Equal() {
		return
	}
	path := entry.Key().String()
	if r.unmatched != "" && strings.HasPrefix(path, r.unmatched) {
		return
	}
	if strings.HasSuffix(path, "]") {
		r.unmatched = path
	}
	show := func(v reflect.Value) string {
		if !v.IsValid() {
			return absent
		}
		return v.String()
	}
	want, got := entry.Values()
	fmt.Fprintf(&r.lines, "%s: want %s, got %s\n", path, show(want), show(got))
}

// A recorder flattens replies into a transcript, and normalises what must differ
// between any two brokers.
type recorder struct {
	t          *testing.T
	namePrefix string
	transcript transcript
	step       string
	// aliases names each id after where it first appeared.
	aliases map[string]string
	// stepAliases counts those that the current step has added.
	stepAliases int
}

func newRecorder(t *testing.T, namePrefix string) *recorder {
	return &recorder{t: t, namePrefix: namePrefix, transcript: transcript{}, aliases: map[string]string{}}
}

func (r *recorder) record(step string, reply kmsg.Response) {
	r.step, r.stepAliases = step, 0
	r.walk(step+": ", "", reflect.ValueOf(reply))
}

func (r *recorder) recordHangUp(step string) { r.set(step+": connection", "closed") }

func (r *recorder) nameTopicID(id [16]byte, name string) {
	r.aliases[fmt.Sprint("TopicID", id)] = "id of " + name
}

func (r *recorder) set(path, value string) {
	if _, taken := r.transcript[path]; taken {
		r.t.Fatalf("two steps have the same name: %s", path)
	}
	r.transcript[path] = value
}

func (r *recorder) walk(path, field string, v reflect.Value) {
	switch field {
	case "ErrorMessage", "Documentation", "ThrottleMillis", "FinalizedFeaturesEpoch", "Version", "UnknownTags":
		return
	case "RecordBatches":
		if v.Len() > 0 {
			r.walk(path, "", reflect.ValueOf(r.decode(v.Bytes())))
			return
		}
	}
	switch {
	case v.Kind() == reflect.Pointer && !v.IsNil():
		r.walk(path, field, v.Elem())
	case v.Kind() == reflect.Struct:
		if !strings.HasSuffix(path, " ") {
			path += "."
		}
		for info, value := range v.Fields() {
			r.walk(path+info.Name, info.Name, value)
		}
	case v.Kind() == reflect.Slice && v.Len() > 0 && v.Type().Elem().Kind() == reflect.Struct:
		r.walkList(path, v)
	default:
		r.set(path, r.describe(field, v))
	}
}

// walkList files elements under their identity, as the protocol promises no order.
func (r *recorder) walkList(path string, list reflect.Value) {
	seen := make(map[string]int)
	for i := range list.Len() {
		element := list.Index(i)
		identity := r.identify(element, i)
		if seen[identity]++; seen[identity] > 1 {
			identity += fmt.Sprint(" again ", seen[identity])
		}
		elementPath := path + "[" + identity + "]"
		r.set(elementPath, "present")
		r.walk(elementPath, "", element)
	}
}

func (r *recorder) identify(element reflect.Value, index int) string {
	for _, field := range []string{"Topic", "TopicID", "Partition", "ResourceName", "Name", "ApiKey", "NodeID", "Group", "TransactionalID", "MemberID"} {
		v := reflect.Indirect(element.FieldByName(field))
		if v.IsValid() && (v.CanInt() || !v.IsZero()) {
			return strings.Trim(r.describe(field, v), `"`)
		}
	}
	if element.FieldByName("Topic").IsValid() {
		return "unnamed"
	}
	return fmt.Sprint(index)
}

// A fetchedBatch leaves out the bytes, which depend on the compressor and the time.
type fetchedBatch struct {
	Header  wire.Batch
	Records []wire.Record
}

func (r *recorder) decode(raw []byte) []fetchedBatch {
	batches := []fetchedBatch{}
	for _, b := range wire.DecodeBatches(r.t, raw) {
		records := wire.DecodeRecords(r.t, b)
		b.Length, b.CRC, b.Records = 0, 0, nil
		batches = append(batches, fetchedBatch{b, records})
	}
	return batches
}

func (r *recorder) describe(field string, v reflect.Value) string {
	switch {
	case (v.Kind() == reflect.Pointer || v.Kind() == reflect.Slice) && v.IsNil():
		return "null"
	case strings.HasSuffix(field, "ErrorCode"):
		return wire.CodeName(int16(v.Int()))
	case isChosenByBroker(field, v):
		return r.alias(field, v)
	case strings.Contains(field, "Time") && v.CanInt() && time.Since(time.UnixMilli(v.Int())).Abs() < 24*time.Hour:
		return "today"
	case v.Kind() == reflect.String:
		return fmt.Sprintf("%q", strings.TrimPrefix(v.String(), r.namePrefix))
	case v.Type() == reflect.TypeFor[[]byte]():
		return fmt.Sprintf("%d bytes %.40q", v.Len(), v.Bytes())
	case v.Kind() == reflect.Array && v.IsZero():
		return "zero"
	default:
		return fmt.Sprint(v)
	}
}

// isChosenByBroker is false for each field's "none", which brokers must agree on.
func isChosenByBroker(field string, v reflect.Value) bool {
	switch field {
	case "TopicID", "ClusterID", "SessionID", "Port":
		return !v.IsZero()
	case "MemberID", "LeaderID":
		return v.Kind() == reflect.String && strings.HasPrefix(v.String(), "wire-")
	case "ProducerID":
		return v.Int() >= 0
	default:
		return false
	}
}

func (r *recorder) alias(field string, v reflect.Value) string {
	if field == "LeaderID" {
		field = "MemberID"
	}
	id := fmt.Sprint(field, v.Interface())
	if r.aliases[id] == "" {
		r.stepAliases++
		r.aliases[id] = fmt.Sprintf("%s %d of step %s", field, r.stepAliases, r.step)
	}
	return r.aliases[id]
}
