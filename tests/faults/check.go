package faults

import (
	"fmt"
	"slices"
)

// Kind is a class of broken guarantee.
type Kind string

// The anomalies that a History can show.
const (
	Lost        Kind = "lost write"
	Duplicate   Kind = "duplicate"
	Reordered   Kind = "reordered"
	Diverged    Kind = "two values at one offset"
	Phantom     Kind = "value never sent"
	AbortedRead Kind = "aborted read"
	Torn        Kind = "torn transaction"
	Skipped     Kind = "skipped by a consumer"
	OffsetFell  Kind = "committed offset fell back"
	Unread      Kind = "partition not read at the end"
)

// Anomaly is one piece of evidence against the broker.
type Anomaly struct {
	Kind   Kind
	Detail string
}

func (a Anomaly) String() string { return string(a.Kind) + ": " + a.Detail }

type place struct {
	Partition
	offset int64
}

type checker struct {
	*History
	anomalies []Anomaly

	sent map[Value]*Send
	// Whatever was acknowledged or seen is a fact, which every final log must hold.
	facts   []Record
	valueAt map[place]Value
	placeOf map[Value]place
}

// Check returns the anomalies of a finished run.
func Check(h *History) []Anomaly {
	c := &checker{History: h, sent: map[Value]*Send{}, valueAt: map[place]Value{}, placeOf: map[Value]place{}}
	c.gatherFacts()
	c.checkTransactions()
	c.checkLogs()
	c.checkReaders()
	c.checkOffsets()
	return c.anomalies
}

func (c *checker) report(kind Kind, format string, args ...any) {
	c.anomalies = append(c.anomalies, Anomaly{kind, fmt.Sprintf(format, args...)})
}

func (c *checker) gatherFacts() {
	for i, s := range c.sends {
		if c.sent[s.Value] = &c.sends[i]; s.Outcome == Done {
			c.establish(s.Record, "the acknowledgement")
		}
	}
	for _, r := range c.reads {
		c.establish(r.Record, r.Reader)
	}
	for _, log := range c.logs {
		witness := fmt.Sprint("node ", log.Node)
		for _, r := range log.Records {
			c.establish(r, witness)
		}
	}
}

// establish holds a witness to one value per offset and one offset per value.
func (c *checker) establish(r Record, witness string) {
	at := place{r.Partition, r.Offset}
	other, taken := c.valueAt[at]
	elsewhere, placed := c.placeOf[r.Value]
	switch send := c.sent[r.Value]; {
	case taken && other == r.Value:
	case taken:
		c.report(Diverged, "%v offset %d holds %v, but %v according to %s", r.Partition, r.Offset, other, r.Value, witness)
	case placed:
		c.report(Duplicate, "%v is at %v offset %d, and at %d according to %s", r.Value, elsewhere.Partition, elsewhere.offset, r.Offset, witness)
	case send == nil || send.Partition != r.Partition || send.Key != r.Key:
		c.report(Phantom, "%s has %v at %v offset %d", witness, r.Value, r.Partition, r.Offset)
	case send.Outcome == Failed:
		c.report(AbortedRead, "%s has %v of transaction %q at %v offset %d", witness, r.Value, send.Txn, r.Partition, r.Offset)
	default:
		c.valueAt[at], c.placeOf[r.Value], c.facts = r.Value, at, append(c.facts, r)
	}
}

// checkTransactions finds those of which only a part was ever seen.
func (c *checker) checkTransactions() {
	visible := map[string]Value{}
	for _, r := range c.facts {
		visible[c.sent[r.Value].Txn] = r.Value
	}
	for _, s := range c.sends {
		_, seen := c.placeOf[s.Value]
		if sibling, ok := visible[s.Txn]; ok && s.Txn != "" && !seen {
			c.report(Torn, "transaction %q shows %v, but not %v in %v", s.Txn, sibling, s.Value, s.Partition)
		}
	}
}

func (c *checker) checkLogs() {
	facts := map[Partition][]Record{}
	for _, r := range c.facts {
		facts[r.Partition] = append(facts[r.Partition], r)
	}
	for partition, records := range facts {
		slices.SortFunc(records, func(a, b Record) int { return int(a.Offset - b.Offset) })
		c.checkOrder(records)
		read := false
		for _, log := range c.logs {
			if log.Partition == partition {
				c.checkHolds(log, records)
				read = true
			}
		}
		if !read {
			c.report(Unread, "%v", partition)
		}
	}
}

// checkOrder leaves out sends that were not acknowledged, which may land late.
func (c *checker) checkOrder(records []Record) {
	last := map[string]Record{}
	for _, r := range records {
		if c.sent[r.Value].Outcome != Done {
			continue
		}
		if before, ok := last[r.Producer]; ok && before.Serial > r.Serial {
			c.report(Reordered, "%v has %v at offset %d, and %v at %d", r.Partition, before.Value, before.Offset, r.Value, r.Offset)
		}
		last[r.Producer] = r
	}
}

// checkHolds looks in one replica's log for every fact that cleanup does not excuse.
func (c *checker) checkHolds(log Log, facts []Record) {
	held, newest := map[int64]bool{}, map[string]int64{}
	for _, r := range log.Records {
		held[r.Offset], newest[r.Key] = true, r.Offset
	}
	cleanup := c.Topics[log.Topic]
	for _, r := range facts {
		send := c.sent[r.Value]
		compacted := cleanup.Compact && newest[r.Key] > r.Offset
		expired := cleanup.Retention > 0 && r.Offset < log.Start && log.At.Sub(send.At) >= cleanup.Retention
		if !held[r.Offset] && !compacted && !expired {
			c.report(Lost, "node %d lacks %v (%s at %s) at %v offset %d", log.Node, r.Value, send.Outcome, send.At.Format("15:04:05.000"), r.Partition, r.Offset)
		}
	}
}

// checkReaders sees that lone consumers only move forwards, and that no
// consumer passes over a record of a topic that keeps everything.
func (c *checker) checkReaders() {
	type cursor struct {
		reader string
		Partition
	}
	reached, seen := map[cursor]int64{}, map[string]map[Value]bool{}
	for _, r := range c.reads {
		at := cursor{r.Reader, r.Partition}
		if last, ok := reached[at]; ok && r.Offset <= last && !r.InGroup {
			c.report(Reordered, "%s read %v offset %d after %d", r.Reader, r.Partition, r.Offset, last)
		}
		if seen[r.Reader] == nil {
			seen[r.Reader] = map[Value]bool{}
		}
		reached[at], seen[r.Reader][r.Value] = max(reached[at], r.Offset), true
	}
	for reader, values := range seen {
		for _, r := range c.facts {
			if c.Topics[r.Topic] == (Cleanup{}) && r.Offset < reached[cursor{reader, r.Partition}] && !values[r.Value] {
				c.report(Skipped, "%s never got %v at %v offset %d", reader, r.Value, r.Partition, r.Offset)
			}
		}
	}
}

// checkOffsets lets a fetch return the offset last committed or fetched, or that
// of a commit of unknown outcome, which may arrive at any later time, but once.
func (c *checker) checkOffsets() {
	type commit struct {
		group  string
		offset int64
	}
	current, pending := map[string]int64{}, map[commit]bool{}
	for _, op := range c.offsets {
		was, known := current[op.Group]
		switch id := (commit{op.Group, op.Offset}); {
		case op.Outcome != Done:
			pending[id] = pending[id] || !op.Fetch && op.Outcome == Unknown
		case op.Fetch && known && op.Offset != was && !pending[id]:
			c.report(OffsetFell, "group %s is at %d, after %d", op.Group, op.Offset, was)
			fallthrough
		default:
			current[op.Group], pending[id] = op.Offset, false
		}
	}
}
