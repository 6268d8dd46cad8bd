// Package faults tests Troupe's guarantees on real processes. Clients record
// what they did and saw in a History while faults are injected, and Check then
// looks for anything that docs/guarantees.md rules out.
package faults

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"
)

// Outcome is what a client knows of an operation.
type Outcome string

// An operation that is Unknown may have taken effect, or may yet.
const (
	Done    Outcome = "done"
	Failed  Outcome = "failed"
	Unknown Outcome = "unknown"
)

// Partition names a topic's partition.
type Partition struct {
	Topic string
	Index int32
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Index) }

// Value is unique to one send. Serial rises with each of a producer's sends.
type Value struct {
	Producer string
	Serial   int
}

func (v Value) String() string { return fmt.Sprintf("%s#%d", v.Producer, v.Serial) }

// Record is a value at its place in a log.
type Record struct {
	Partition
	Offset int64
	Key    string `json:",omitempty"`
	Value
}

// Send is one record produced. Its Offset counts only if it is Done.
type Send struct {
	Record
	// Txn, unless it is empty, names the transaction. The Outcome is then its.
	Txn     string `json:",omitempty"`
	Outcome Outcome
	At      time.Time // When it began.
}

// Read is one record consumed, with isolation read_committed.
type Read struct {
	Record
	Reader string
	// InGroup is set if the Reader is a group, which may read a record again.
	InGroup bool `json:",omitempty"`
}

// OffsetOp is a commit of a group's offset, or a fetch of it. Each group has one
// client, which does one at a time and never commits the same offset twice.
type OffsetOp struct {
	Group   string
	Fetch   bool `json:",omitempty"`
	Offset  int64
	Outcome Outcome
}

// Log is all that one replica served, as the leader, once the clients had stopped.
type Log struct {
	Partition
	Node    int32
	Start   int64
	Records []Record
	At      time.Time
}

// Cleanup is what a topic may remove by design.
type Cleanup struct {
	Compact   bool
	Retention time.Duration // Zero keeps everything.
}

// History is what the clients of one run did and saw.
type History struct {
	Topics map[string]Cleanup

	mu      sync.Mutex
	sends   []Send
	reads   []Read
	offsets []OffsetOp
	logs    []Log
}

func add[T any](h *History, list *[]T, events []T) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*list = append(*list, events...)
}

// Sent records sends whose outcome is settled, or never will be.
func (h *History) Sent(sends ...Send) { add(h, &h.sends, sends) }

// Read records reads, which for each reader and partition must come in order.
func (h *History) Read(reads ...Read) { add(h, &h.reads, reads) }

// Offsets records commits and fetches, which for each group must come in order.
func (h *History) Offsets(ops ...OffsetOp) { add(h, &h.offsets, ops) }

// Found records final logs.
func (h *History) Found(logs ...Log) { add(h, &h.logs, logs) }

// String counts the operations. Like Dump and Check, it is for a finished run.
func (h *History) String() string {
	outcomes, txns := map[Outcome]int{}, map[string]bool{}
	for _, s := range h.sends {
		if outcomes[s.Outcome]++; s.Txn != "" {
			txns[s.Txn] = true
		}
	}
	return fmt.Sprintf("%d sends done, %d failed and %d unknown; %d transactions; %d reads; %d offset commits and fetches; %d final logs",
		outcomes[Done], outcomes[Failed], outcomes[Unknown], len(txns), len(h.reads), len(h.offsets), len(h.logs))
}

// Dump writes one event per line, as JSON.
func (h *History) Dump(w io.Writer) error {
	out := bufio.NewWriter(w)
	dump(out, "send", h.sends)
	dump(out, "read", h.reads)
	dump(out, "offset", h.offsets)
	dump(out, "log", h.logs)
	return out.Flush()
}

func dump[T any](out *bufio.Writer, kind string, events []T) {
	encoder := json.NewEncoder(out)
	for _, event := range events {
		_ = encoder.Encode(map[string]T{kind: event}) // Flush reports a failed write.
	}
}
