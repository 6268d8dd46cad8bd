package scenario

import "testing"

func TestSummariesOfKafkasToolsCountOnlyIfWhole(t *testing.T) {
	const (
		producer = `400 records sent, 80.0 records/sec (0.08 MB/sec), 3.1 ms avg latency, 9.0 ms max latency.
1000 records sent, 123.5 records/sec (0.12 MB/sec), 4.00 ms avg latency, 30.00 ms max latency, 3 ms 50th, 8 ms 95th, 21 ms 99th, 30 ms 99.9th.
`
		consumer = `start.time, end.time, data.consumed.in.MB, MB.sec, data.consumed.in.nMsg, nMsg.sec, rebalance.time.ms, fetch.time.ms, fetch.MB.sec, fetch.nMsg.sec
2026-03-14 09:00:00:000, 2026-03-14 09:00:01:000, 0.9766, 0.9766, 1000, 1000.0000, 500, 500, 1.9531, 2000.0000
`
	)
	if rate, p99, err := parseProducerSummary(producer, 1000); rate != 123.5 || p99 != 21 || err != nil {
		t.Errorf("the producer: got %v, %v and %v", rate, p99, err)
	}
	if rate, err := parseConsumerSummary(consumer, 1000); rate != 2000 || err != nil {
		t.Errorf("the consumer: got %v and %v", rate, err)
	}
	if _, _, err := parseProducerSummary(producer, 1001); err == nil {
		t.Error("the producer's shortfall went unnoticed")
	}
	if _, err := parseConsumerSummary(consumer, 1001); err == nil {
		t.Error("the consumer's shortfall went unnoticed")
	}
}
