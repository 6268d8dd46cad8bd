package collector

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// PositionsTopic is the compacted topic in whose first partition all collectors
// keep their positions, under keys of the form ID/NUMBER.
const PositionsTopic = "_troupe_collector_positions"

const positionBatchBytes = 256 << 10

// position says which file a collector means, and how much of it is delivered.
type position struct {
	// Path is the name under which the file was first seen.
	Path string `json:"path"`
	fileID
	checkpoint
	fingerprint
	// Modified is the file's time when it was last read, in Unix nanoseconds.
	Modified int64 `json:"modified"`
	// Retired is when it stopped being followed, in Unix seconds, or zero.
	Retired int64 `json:"retired,omitempty"`
}

// positions are by number, which is the order in which files were first seen.
// Among changes, a zero position is one to forget.
type positions map[int64]position

func (p positions) apply(changes positions) {
	for number, changed := range changes {
		if p[number] = changed; changed == (position{}) {
			delete(p, number)
		}
	}
}

// storedPosition carries the path as bytes too, if JSON would garble it.
type storedPosition struct {
	position
	RawPath []byte `json:"raw_path,omitempty"`
}

func positionRecord(id string, number int64, p position) *kgo.Record {
	record := &kgo.Record{Topic: PositionsTopic, Key: fmt.Appendf(nil, "%s/%d", id, number)}
	if stored := (storedPosition{position: p}); p != (position{}) {
		if strings.ToValidUTF8(p.Path, "") != p.Path {
			stored.RawPath = []byte(p.Path)
		}
		record.Value, _ = json.Marshal(stored) // Plain fields cannot fail.
	}
	return record
}

// replay applies a record, if it is a position of the given collector.
func (p positions) replay(id string, record *kgo.Record) error {
	suffix, ours := strings.CutPrefix(string(record.Key), id+"/")
	if !ours {
		return nil
	}
	var stored storedPosition
	number, err := strconv.ParseInt(suffix, 10, 64)
	if err == nil && record.Value != nil {
		err = json.Unmarshal(record.Value, &stored)
	}
	if err != nil || stored.Offset < 0 {
		return lastingError{errors.Join(fmt.Errorf("offset %d of %s is not a position", record.Offset, PositionsTopic), err)}
	}
	if stored.RawPath != nil {
		stored.Path = string(stored.RawPath)
	}
	p.apply(positions{number: stored.position})
	return nil
}

// ensurePositionsTopic looks before it creates, which takes a wider permission.
func ensurePositionsTopic(ctx context.Context, client *kgo.Client) error {
	admin := kadm.NewClient(client)
	described, err := admin.DescribeTopicConfigs(ctx, PositionsTopic)
	if err != nil {
		return fmt.Errorf("topic %s: %w", PositionsTopic, err)
	}
	topic, err := described.On(PositionsTopic, func(r *kadm.ResourceConfig) error { return r.Err })
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		settings := map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("600000"), "segment.bytes": new("16777216")}
		if _, err = admin.CreateTopic(ctx, 1, -1, settings, PositionsTopic); errors.Is(err, kerr.TopicAlreadyExists) {
			return nil
		}
	}
	for _, setting := range topic.Configs {
		if setting.Key == "cleanup.policy" && setting.MaybeValue() != "compact" {
			err = lastingError{errors.New("it must have cleanup.policy=compact, or positions would expire")}
		}
	}
	if err != nil {
		return fmt.Errorf("topic %s: %w", PositionsTopic, err)
	}
	return nil
}

// readPositions returns a collector's committed positions up to an offset,
// which must be that of a committed record.
func (c *cluster) readPositions(ctx context.Context, id string, until int64) (positions, error) {
	client, err := c.newClient(kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{PositionsTopic: {0: kgo.NewOffset().AtStart()}}))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	for found := make(positions); ; {
		// Another collector's open transaction may hold this up for attemptTimeout.
		poll, cancel := context.WithTimeout(ctx, 2*attemptTimeout)
		fetches := client.PollFetches(poll)
		cancel()
		if err := fetches.Err(); err != nil {
			return nil, fmt.Errorf("read %s: %w", PositionsTopic, err)
		}
		for record := range fetches.RecordsAll() {
			if record.Offset >= until {
				return found, nil
			} else if err := found.replay(id, record); err != nil {
				return nil, err
			}
		}
	}
}
