package tracing

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/troupe-broker/troupe/bench/internal/report"
)

// breakDown splits the time of the typical records and of the slow ones.
//
// Each stage's own percentiles would not add up, since different records are
// slow in different stages. So records are ranked by their whole time, and the
// stages are averaged over those near each rank.
func breakDown(journeys []journey, replicas int) *report.Breakdown {
	b := &report.Breakdown{Until: report.Acknowledgement, ClientOnly: replicas == 0}
	finish := func(j journey) moment { return j.acknowledged }
	if tailed(journeys) {
		b.Until, finish = report.Receipt, func(j journey) moment { return j.received }
		journeys = slices.DeleteFunc(journeys, func(j journey) bool { return j.received == 0 })
	}
	slices.SortFunc(journeys, func(a, b journey) int { return cmp.Compare(finish(a)-a.due, finish(b)-b.due) })
	near := func(from, to float64) (mean report.Split) {
		count := float64(len(journeys))
		band := journeys[int(from*count):int(math.Ceil(to*count))]
		add := func(sum *float64, took time.Duration) {
			*sum += float64(took) / float64(time.Millisecond) / float64(len(band))
		}
		for _, j := range band {
			add(&mean.Total, finish(j)-j.due)
			if b.ClientOnly {
				continue
			}
			if b.Until == report.Acknowledgement {
				j.fetched = 0
			}
			// Each moment is charged to one stage. A broker may note the end of one
			// just after the next has begun, so the marks are kept in order.
			at := j.due
			charge := func(stage *float64, until moment) {
				until = min(max(until, at), finish(j))
				add(stage, until-at)
				at = until
			}
			charge(&mean.Client, j.read)
			charge(&mean.Queueing, j.dequeued)
			charge(&mean.Append, j.appended)
			charge(&mean.Sync, j.synced)
			charge(&mean.Replication, j.committed)
			charge(&mean.Fetch, j.fetched)
			charge(&mean.Client, finish(j))
			if j.followers > 0 {
				add(&mean.WholeReplication, j.committed-j.dequeued)
			}
		}
		return mean
	}
	b.Records, b.P50, b.P99 = len(journeys), near(.45, .55), near(.985, .995)
	return b
}

// tailed reports whether consumers were reading while the records were sent.
// If they came afterwards, the time until receipt says nothing about the broker.
func tailed(journeys []journey) bool {
	last := slices.MaxFunc(journeys, func(a, b journey) int { return cmp.Compare(a.acknowledged, b.acknowledged) })
	return slices.ContainsFunc(journeys, func(j journey) bool { return j.received != 0 && j.received < last.acknowledged })
}
