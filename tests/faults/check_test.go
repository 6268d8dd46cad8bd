package faults

import (
	"slices"
	"testing"
	"time"
)

// soundHistory has three sends to one partition, the last two in a transaction.
// Two replicas hold them, a consumer has read them, and a group has committed.
func soundHistory() *History {
	h, p, began := &History{Topics: map[string]Cleanup{}}, Partition{"t", 0}, time.Unix(0, 0)
	var records []Record
	for i, txn := range []string{"", "txn", "txn"} {
		r := Record{p, int64(i), "key", Value{"producer", i}}
		records = append(records, r)
		h.Sent(Send{r, txn, Done, began})
		h.Read(Read{Record: r, Reader: "reader"})
	}
	for node := range int32(2) {
		h.Found(Log{p, node, 0, slices.Clone(records), began.Add(time.Minute)})
	}
	h.Offsets(OffsetOp{"g", false, 1, Done}, OffsetOp{"g", false, 2, Unknown}, OffsetOp{"g", false, 3, Done})
	return h
}

func TestCheck(t *testing.T) {
	// erase removes every trace of a record but its send.
	erase := func(h *History, i int) {
		h.reads = slices.Delete(h.reads, i, i+1)
		for n := range h.logs {
			h.logs[n].Records = slices.Delete(h.logs[n].Records, i, i+1)
		}
	}
	settle := func(h *History, outcome Outcome) { h.sends[1].Outcome, h.sends[2].Outcome = outcome, outcome }
	trim := func(h *History, retention time.Duration) {
		h.Topics["t"] = Cleanup{Retention: retention}
		h.logs[0].Start, h.logs[0].Records = 1, h.logs[0].Records[1:]
	}
	compact := func(h *History, from, to int) {
		h.Topics["t"] = Cleanup{Compact: true}
		h.logs[0].Records = h.logs[0].Records[from:to]
	}
	fetch := func(h *History, offsets ...int64) {
		for _, offset := range offsets {
			h.Offsets(OffsetOp{"g", true, offset, Done})
		}
	}
	for _, c := range []struct {
		name string
		edit func(*History)
		want []Kind
	}{
		{"sound", func(*History) {}, nil},
		{"acknowledged and gone", func(h *History) { erase(h, 0); h.reads = nil }, []Kind{Lost}},
		{"gone from one replica", func(h *History) { h.logs[1].Records = h.logs[1].Records[1:] }, []Kind{Lost}},
		{"unknown and absent", func(h *History) { erase(h, 0); h.sends[0].Outcome = Unknown }, nil},
		{"unknown, read, then gone", func(h *History) {
			h.sends[0].Outcome = Unknown
			h.logs[0].Records, h.logs[1].Records = h.logs[0].Records[1:], h.logs[1].Records[1:]
		}, []Kind{Lost}},
		{"stored twice", func(h *History) {
			again := h.logs[0].Records[0]
			again.Offset = 9
			h.logs[0].Records = append(h.logs[0].Records, again)
		}, []Kind{Duplicate}},
		{"replicas differ", func(h *History) { h.logs[1].Records[0].Serial = 7 }, []Kind{Diverged}},
		{"never sent", func(h *History) { h.sends = h.sends[1:] }, []Kind{Phantom}},
		{"sends overtake each other", func(h *History) {
			h.reads, h.sends[0].Offset = nil, 5
			for n := range h.logs {
				h.logs[n].Records = append(h.logs[n].Records[1:], h.sends[0].Record)
			}
		}, []Kind{Reordered}},
		{"aborted and read", func(h *History) { settle(h, Failed) }, []Kind{AbortedRead}},
		{"unknown transaction, whole", func(h *History) { settle(h, Unknown) }, nil},
		{"unknown transaction, half", func(h *History) { settle(h, Unknown); erase(h, 2) }, []Kind{Torn}},
		{"consumer skips", func(h *History) { h.reads = slices.Delete(h.reads, 1, 2) }, []Kind{Skipped}},
		{"consumer goes back", func(h *History) { h.Read(h.reads[0]) }, []Kind{Reordered}},
		{"group reads again", func(h *History) { h.Read(Read{h.reads[0].Record, "reader", true}) }, nil},
		{"expired", func(h *History) { trim(h, time.Second) }, nil},
		{"expired early", func(h *History) { trim(h, time.Hour) }, []Kind{Lost}},
		{"compacted", func(h *History) { compact(h, 2, 3) }, nil},
		{"compacted to an old value", func(h *History) { compact(h, 0, 1) }, []Kind{Lost}},
		{"offset kept", func(h *History) { fetch(h, 3, 3) }, nil},
		{"offset falls", func(h *History) { fetch(h, 1) }, []Kind{OffsetFell}},
		{"offset vanishes", func(h *History) { fetch(h, -1) }, []Kind{OffsetFell}},
		{"unknown commit lands late", func(h *History) { fetch(h, 3, 2) }, nil},
		{"unknown commit comes and goes", func(h *History) { fetch(h, 2, 3) }, []Kind{OffsetFell}},
		{"no final read", func(h *History) { h.logs = nil }, []Kind{Unread}},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := soundHistory()
			c.edit(h)
			anomalies := Check(h)
			var got []Kind
			for _, anomaly := range anomalies {
				got = append(got, anomaly.Kind)
			}
			if !slices.Equal(slices.Compact(got), c.want) {
				t.Errorf("got %v, want %v", anomalies, c.want)
			}
		})
	}
}
