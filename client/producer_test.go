package client_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"
	"go.opentelemetry.io/otel/trace"

	"github.com/troupe-broker/troupe/client"
)

func TestPartitionIsExplicitOrJavasHashOrStickyOrCustom(t *testing.T) {
	f := newFixture(t, 7)
	partitionOf := func(p *client.Producer[string, string], m message) int32 {
		t.Helper()
		receipt, err := p.Send(f.ctx, m)
		f.must(err)
		return receipt.Partition
	}
	standard := f.producer(client.ProducerConfig{})
	for key, javaHash := range map[string]int32{"21": -973932308, "foobar": -790332482, "abc": 479470107} {
		f.equal(partitionOf(standard, message{Key: key}), javaHash&0x7fffffff%7)
		f.equal(partitionOf(standard, message{Key: key, Partition: new(int32(0))}), int32(0))
	}

	used := make(map[int32]bool)
	for range 10 {
		used[partitionOf(standard, message{Value: "small"})] = true
	}
	f.equal(len(used), 1)
	for i := 0; len(used) == 1 && i < 50; i++ {
		used[partitionOf(standard, message{Value: strings.Repeat("x", 70<<10)})] = true
	}
	f.equal(len(used), 2)

	custom := f.producer(client.ProducerConfig{Partitioner: func(r *kgo.Record, _ int) int { return len(r.Value) }})
	f.equal(partitionOf(custom, message{Value: "four"}), int32(4))
	f.equal(partitionOf(custom, message{Value: "four", Partition: new(int32(1))}), int32(1))
	_, err := custom.Send(f.ctx, message{Value: "too long for it"})
	f.refused(err, "15")
	_, err = standard.Send(f.ctx, message{Partition: new(int32(-1))})
	f.refused(err, "negative")
}

func TestARecordArrivesAsItWasSent(t *testing.T) {
	f := newFixture(t, 1)
	then, headers := time.UnixMilli(time.Now().Add(-time.Hour).UnixMilli()), []client.Header{{Key: "h", Value: []byte("v")}}
	p := f.producer(client.ProducerConfig{})
	for _, m := range []message{{Key: "empty"}, {Key: "gone", Value: "ignored", Tombstone: true}, {Value: "v", Headers: headers}} {
		m.Timestamp = then
		p.SendAsync(f.ctx, m, nil)
	}
	got := f.records(f.consumer(f.topic, client.ConsumerConfig{}), 3)
	for i, want := range []*record{{Key: "empty"}, {Key: "gone", Tombstone: true}, {Value: "v", Headers: headers}} {
		want.TopicPartition, want.Offset, want.Timestamp, got[i].Context = partition(0), int64(i), then, nil
		f.equal(got[i], want)
	}
}

func TestEveryAcksAndCompressionReachesTheBroker(t *testing.T) {
	f := newFixture(t, 1)
	raw := f.Client(kgo.ConsumeTopics("events"))
	for i, compression := range []client.Compression{client.NoCompression, client.Gzip, client.Snappy, client.LZ4, client.Zstd} {
		acks := []client.Acks{client.AllAcks, client.LeaderAck, client.NoAck}[i%3]
		_, err := f.producer(client.ProducerConfig{Acks: acks, Compression: compression}).Send(f.ctx, message{Value: strings.Repeat("x", 1000)})
		f.must(err)
		fetches := raw.PollFetches(f.ctx)
		f.must(fetches.Err())
		stored := fetches.Records()[0]
		f.equal(int(stored.Attrs.CompressionType()), i)
		f.equal(stored.ProducerID >= 0, acks == client.AllAcks)
	}
}

func TestAFullBufferWaitsAndAnEndedContextCostsNoBufferedRecord(t *testing.T) {
	f := newFixture(t, 1)
	p := f.producer(client.ProducerConfig{Linger: time.Minute, BufferBytes: 3000})
	var outcomes journal
	send := func(value string, patience time.Duration) {
		ctx, cancel := context.WithTimeout(f.ctx, patience)
		defer cancel()
		p.SendAsync(ctx, message{Value: strings.Repeat(value, 1000)}, func(r client.Receipt, err error) { outcomes.add(fmt.Sprint(value, " ", r.Offset, " ", err)) })
	}
	send("a", time.Minute)
	send("b", time.Minute)
	send("c", 50*time.Millisecond)
	f.must(p.Close())
	send("d", time.Minute)
	f.equal(outcomes.all(), []string{"c 0 context deadline exceeded", "a 0 <nil>", "b 1 <nil>", "d 0 client closed"})
}

func TestAProducerReportsWhatItCannotSend(t *testing.T) {
	f := newFixture(t, 1)
	var log journal
	p := f.producer(client.ProducerConfig{BatchBytes: 1000, Logger: log.logger()})
	if _, err := p.Send(f.ctx, message{Value: strings.Repeat("x", 1000)}); !errors.Is(err, kerr.MessageTooLarge) {
		t.Errorf("got %v", err)
	}
	p.SendAsync(f.ctx, message{Topic: "misspelt"}, nil)
	f.must(p.Close())
	f.equal(log.count("send to misspelt: UNKNOWN_TOPIC"), 1)

	for mention, config := range map[string]client.ProducerConfig{"Acks": {Acks: 9}, "Compression": {Compression: -1}, "Linger": {Linger: -1}} {
		_, err := client.NewProducer(f, f.topic, config)
		f.refused(err, mention)
	}

	f.Stop(1)
	_, err := f.producer(client.ProducerConfig{Retries: -1, Options: []kgo.Opt{kgo.RequestRetries(0)}}).Send(f.ctx, message{})
	f.refused(err, "send to events")
}

func TestInterceptorsRunInOrderPastOneThatPanics(t *testing.T) {
	f := newFixture(t, 1)
	var calls, log journal
	producing := func(name string) client.ProducerInterceptor {
		return client.ProducerInterceptor{
			OnSend:  func(r *kgo.Record) { r.Value = append([]byte(name), r.Value...) },
			OnAck:   func(r *kgo.Record, err error) { calls.add(fmt.Sprint(name, " ack ", r.Offset, err)) },
			OnClose: func() { calls.add(name + " close") },
		}
	}
	consuming := func(name string) client.ConsumerInterceptor {
		return client.ConsumerInterceptor{
			OnConsume: func(r *kgo.Record) { r.Value = append([]byte(name), r.Value...) },
			OnCommit:  func(offsets client.Offsets) { calls.add(fmt.Sprint(name, " commit ", offsets[partition(0)])) },
			OnClose:   func() { calls.add(name + " close") },
		}
	}
	p := f.producer(client.ProducerConfig{Logger: log.logger(), Interceptors: []client.ProducerInterceptor{producing("a"), {}, {
		OnSend: func(*kgo.Record) { panic("boom") }, OnAck: func(*kgo.Record, error) { panic("boom") }, OnClose: func() { panic("boom") },
	}, producing("b")}})
	p.SendAsync(f.ctx, message{Value: "!"}, nil)
	f.must(errors.Join(p.Close(), p.Close()))

	c := f.consumer(f.topic, client.ConsumerConfig{Group: "g", Logger: log.logger(), Interceptors: []client.ConsumerInterceptor{consuming("c"), {}, {
		OnConsume: func(*kgo.Record) { panic("boom") }, OnCommit: func(client.Offsets) { panic("boom") }, OnClose: func() { panic("boom") },
	}, consuming("d")}})
	f.equal(f.read(c, 1), []string{"dcba!"})
	f.must(errors.Join(c.Commit(f.ctx), c.Close(), c.Close()))

	f.equal(calls.all(), []string{"a ack 0 <nil>", "b ack 0 <nil>", "a close", "b close", "c commit 1", "d commit 1", "c close", "d close"})
	f.equal(log.count("cause=boom"), 6)
}

func TestATraceFollowsARecordFromSenderToConsumer(t *testing.T) {
	f := newFixture(t, 1)
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	ctx, request := provider.Tracer("test").Start(f.ctx, "request")
	forwarded := []client.Header{{Key: "traceparent", Value: []byte("stale")}}
	_, err := f.producer(client.ProducerConfig{Interceptors: []client.ProducerInterceptor{client.TraceProducer(provider)}}).Send(ctx, message{Headers: forwarded})
	f.must(err)
	r := f.records(f.consumer(f.topic, client.ConsumerConfig{Interceptors: []client.ConsumerInterceptor{client.TraceConsumer(provider)}}), 1)[0]

	send, receive := spans.Ended()[0], spans.Ended()[1]
	f.equal([]any{send.Name(), send.Parent().SpanID()}, []any{"send events", request.SpanContext().SpanID()})
	f.equal([]any{receive.Name(), receive.Parent().SpanID()}, []any{"receive events", send.SpanContext().SpanID()})
	f.equal(trace.SpanContextFromContext(r.Context).SpanID(), receive.SpanContext().SpanID())
	f.equal([]any{len(r.Headers), string(forwarded[0].Value)}, []any{1, "stale"})
}
