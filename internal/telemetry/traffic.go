// Package telemetry measures a node and traces its records, through the
// OpenTelemetry API. Package export sends the results on.
//
// The hot path adds to atomic counters, which are read only when somebody
// collects. All else is computed from the node's state at that moment.
package telemetry

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/metric/noop"
)

const scope = "github.com/troupe-broker/troupe"

// Attributes that OpenTelemetry's conventions name.
const (
	systemKey    = attribute.Key("messaging.system")
	operationKey = attribute.Key("messaging.operation.name")
	topicKey     = attribute.Key("messaging.destination.name")
	partitionKey = attribute.Key("messaging.destination.partition.id")
	groupKey     = attribute.Key("messaging.consumer.group.name")
	offsetKey    = attribute.Key("messaging.kafka.offset")
	errorKey     = attribute.Key("error.type")
)

// latencyBounds are the upper ends of the buckets, in seconds.
var latencyBounds = [...]float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}

// Latencies counts requests by duration. The last bucket has no upper end.
type Latencies [len(latencyBounds) + 1]int64

// Quantile estimates, in seconds, the duration that a share q of the requests
// stayed under. It is zero if there were none.
func (l *Latencies) Quantile(q float64) float64 {
	var total int64
	for _, count := range l {
		total += count
	}
	rank, lower := q*float64(total), 0.0
	for i, upper := range latencyBounds {
		if total == 0 {
			break
		} else if count := float64(l[i]); count > 0 && rank <= count {
			return lower + (upper-lower)*rank/count
		}
		rank, lower = rank-float64(l[i]), upper
	}
	return lower
}

// Meters is what a node counts as it works.
type Meters struct {
	Connections               atomic.Int64
	FetchedBytes              atomic.Int64
	ISRShrinks, ISRExpansions atomic.Int64

	producedRecords, producedBytes atomic.Int64
	produceLatencies               [len(Latencies{})]atomic.Int64

	meter           metric.Meter
	requestDuration metric.Float64Histogram
	produceErrors   metric.Int64Counter
	// byAPI is built ahead, so that recording a request allocates nothing.
	byAPI [kmsg.MaxKey + 1][]metric.RecordOption
}

// NewMeters reports to provider, which may be nil.
func NewMeters(provider metric.MeterProvider) (*Meters, error) {
	if provider == nil {
		provider = noop.NewMeterProvider()
	}
	m := &Meters{meter: provider.Meter(scope)}
	for key := range m.byAPI {
		m.byAPI[key] = []metric.RecordOption{metric.WithAttributes(operationKey.String(kmsg.NameForKey(int16(key))))}
	}
	var errs [2]error
	m.requestDuration, errs[0] = m.meter.Float64Histogram("troupe.request.duration", metric.WithUnit("s"),
		metric.WithDescription("Time from reading a request to answering it."), metric.WithExplicitBucketBoundaries(latencyBounds[:]...))
	m.produceErrors, errs[1] = m.meter.Int64Counter("troupe.produce.errors", metric.WithUnit("{batch}"),
		metric.WithDescription("Batches answered with an error."))
	return m, errors.Join(errs[:]...)
}

// Answered counts a request that is done with.
func (m *Meters) Answered(api kmsg.Key, received time.Time) {
	seconds := time.Since(received).Seconds()
	m.requestDuration.Record(context.Background(), seconds, m.byAPI[api]...)
	if api == kmsg.Produce {
		bucket, _ := slices.BinarySearch(latencyBounds[:], seconds)
		m.produceLatencies[bucket].Add(1)
	}
}

// Produced counts records that were accepted.
func (m *Meters) Produced(records, bytes int64) {
	m.producedRecords.Add(records)
	m.producedBytes.Add(bytes)
}

// ProduceFailed counts a batch that was answered with one of Kafka's error codes.
func (m *Meters) ProduceFailed(code int16) {
	m.produceErrors.Add(context.Background(), 1, metric.WithAttributes(errorKey.String(kerr.TypedErrorForCode(code).Message)))
}

// Traffic is a reading of the Meters. All but Connections count from the node's start.
type Traffic struct {
	Connections                                  int64
	ProducedRecords, ProducedBytes, FetchedBytes int64
	ISRShrinks, ISRExpansions                    int64
	ProduceLatencies                             Latencies
}

// Traffic reads the counters.
func (m *Meters) Traffic() Traffic {
	t := Traffic{
		Connections:     m.Connections.Load(),
		ProducedRecords: m.producedRecords.Load(), ProducedBytes: m.producedBytes.Load(), FetchedBytes: m.FetchedBytes.Load(),
		ISRShrinks: m.ISRShrinks.Load(), ISRExpansions: m.ISRExpansions.Load(),
	}
	for i := range t.ProduceLatencies {
		t.ProduceLatencies[i] = m.produceLatencies[i].Load()
	}
	return t
}
