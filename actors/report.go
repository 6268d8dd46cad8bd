package actors

import (
	"context"
	"encoding/json"
	"sync"
	"time"

	"github.com/troupe-broker/troupe/internal/telemetry"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/storage"
)

// maxReportedSegments is how many of a log's newest segments a Report lists.
const maxReportedSegments = 200

// Question says which parts of a Report are wanted.
type Question struct {
	Vitals, Actors, Logs bool
	// Topic, if set, narrows Logs to one topic.
	Topic string
	// SegmentsOf asks for the segments of one partition.
	SegmentsOf *controller.PartitionID
}

// Report is what a node says of itself, beyond what Kafka's APIs can ask. No
// ACLs apply to it.
type Report struct {
	Vitals   *telemetry.Vitals
	Actors   []ActorStatus
	Logs     map[string][]LogStatus // By topic.
	Segments []storage.Segment
}

// LogStatus is one replica's view of its log. The short names keep the report
// of many thousands small.
type LogStatus struct {
	Partition     int32 `json:"p,omitempty"`
	Leading       bool  `json:"l,omitempty"`
	Start         int64 `json:"s,omitempty"`
	HighWatermark int64 `json:"h,omitempty"`
	End           int64 `json:"e,omitempty"`
	Bytes         int64 `json:"b,omitempty"`
}

// Report asks one node, which may be this one.
func (n *Node) Report(ctx context.Context, node int32, q Question) (*Report, error) {
	if node == n.ID {
		return n.report(ctx, q), nil
	}
	question, _ := json.Marshal(q) // Plain fields cannot fail.
	body, err := n.call(ctx, node, reportCall, question)
	if err != nil {
		return nil, err
	}
	report := new(Report)
	return report, json.Unmarshal(body, report)
}

// Reports asks every node at once. Those that do not answer in time are left out.
func (n *Node) Reports(ctx context.Context, q Question) map[int32]*Report {
	var (
		mu      sync.Mutex
		asking  sync.WaitGroup
		reports = make(map[int32]*Report)
	)
	for node := range n.Image().Brokers {
		asking.Go(func() {
			if report, err := n.Report(ctx, node, q); err == nil {
				mu.Lock()
				defer mu.Unlock()
				reports[node] = report
			}
		})
	}
	asking.Wait()
	return reports
}

func (n *Node) answerReportCall(ctx context.Context, question []byte) (body []byte) {
	var q Question
	if json.Unmarshal(question, &q) == nil {
		body, _ = json.Marshal(n.report(ctx, q)) // Plain fields cannot fail.
	}
	return body
}

func (n *Node) report(ctx context.Context, q Question) *Report {
	report := new(Report)
	if q.Vitals {
		report.Vitals = new(n.vitals(ctx))
	}
	if q.Actors {
		report.Actors = n.census.list()
	}
	if q.Logs {
		report.Logs = make(map[string][]LogStatus)
		for _, r := range n.Replicas() {
			if q.Topic == "" || q.Topic == r.Topic {
				v := r.View()
				report.Logs[r.Topic] = append(report.Logs[r.Topic], LogStatus{r.ID.Partition, v.Leading, v.Start, v.HighWatermark, v.End, r.Log.Size()})
			}
		}
	}
	if q.SegmentsOf != nil {
		if r := n.Replica(*q.SegmentsOf); r != nil {
			segments := r.Log.Segments()
			report.Segments = segments[max(0, len(segments)-maxReportedSegments):]
		}
	}
	return report
}

func (n *Node) vitals(ctx context.Context) telemetry.Vitals {
	// A scrape must be answered even if a peer or a coordinator hangs.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	v := telemetry.Vitals{
		Traffic: n.Meters.Traffic(), Started: n.started, Actors: n.census.loads(),
		Ready: n.Ready() == nil, IsController: n.ControllerID() == n.ID,
	}
	v.Syncs, v.SyncTime = n.Store.Syncs()
	v.DiskBytes, v.DiskFree, _ = n.Store.DiskSpace() // Zeros say that it is unknown.
	for _, r := range n.Replicas() {
		v.Replicas++
		v.LogBytes += r.Log.Size()
	}
	n.countPartitions(&v)
	v.OpenTransactions, v.OldestTransaction = n.openTransactions(ctx)
	v.Groups = n.groupProgress(ctx)
	return v
}

func (n *Node) countPartitions(v *telemetry.Vitals) {
	image := n.Image()
	for _, b := range image.Brokers {
		if b.Fenced {
			v.NodesDown++
		} else {
			v.NodesUp++
		}
	}
	for _, t := range image.Topics {
		for i := range t.Partitions {
			switch p := &t.Partitions[i]; p.Leader {
			case noNode:
				v.Offline++
			case n.ID:
				if v.Led++; p.IsUnderReplicated() {
					v.UnderReplicated++
					if len(p.ISR) < image.MinISR(t, p) {
						v.UnderMinISR++
					}
				}
			}
		}
	}
}
