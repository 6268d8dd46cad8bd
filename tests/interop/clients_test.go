package interop

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// clientTimeout bounds one client's turn, including the start of a JVM.
const clientTimeout = 2 * time.Minute

// A target is partition 0 of a topic.
type target struct{ addr, topic string }

// A client is one library's way to write and read.
type client struct {
	name string
	// write sends the records once in each codec, in order.
	write func(ctx context.Context, to target, codecs []wire.Codec, records []record) error
	// read returns the first count records as lines.
	read func(ctx context.Context, from target, count int) ([]string, error)
}

func clients() []client {
	java, oldJava := javaClient(testbed.KafkaClassPath), javaClient(testbed.OldClientsClassPath)
	return []client{
		{"java-" + testbed.KafkaVersion, java.write, java.read},
		{"java-" + testbed.OldClientsVersion, oldJava.write, oldJava.read},
		{"kcat", codecByCodec(kcatWrite), kcatRead},
		{"franz-go", codecByCodec(franzWrite), franzRead},
		{"sarama", codecByCodec(saramaWrite), saramaRead},
		{"kafka-go", codecByCodec(kafkaGoWrite), kafkaGoRead},
	}
}

func codecByCodec(write func(context.Context, target, wire.Codec, []record) error) func(context.Context, target, []wire.Codec, []record) error {
	return func(ctx context.Context, to target, codecs []wire.Codec, records []record) error {
		for _, codec := range codecs {
			if err := write(ctx, to, codec, records); err != nil {
				return fmt.Errorf("%s: %w", codec, err)
			}
		}
		return nil
	}
}

func clientContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), clientTimeout)
	t.Cleanup(cancel)
	return ctx
}

func TestClientsReadEachOthersRecords(t *testing.T) {
	t.Parallel()
	shared := target{subject.addr(t), "exchange"}
	p := wire.Dial(t, shared.addr).CreateTopic(shared.topic, 1).Partition(0)

	var want []string
	for _, c := range clients() {
		t.Run(c.name+" writes", func(t *testing.T) {
			records := sampleRecords(c.name)
			wire.Check(t, c.write(clientContext(t), shared, wire.Codecs(), records))

			var sent []wire.Codec
			for _, codec := range wire.Codecs() {
				for _, r := range records {
					want, sent = append(want, r.String()), append(sent, codec)
				}
			}
			// A client that misreads the broker's versions silently stops compressing.
			stored := codecOfEachRecord(wire.Dial(t, shared.addr).Batches(p))
			wire.Expect(t, "stored codecs", stored[len(want)-len(sent):], sent)
		})
	}
	if t.Failed() {
		return
	}
	for _, c := range clients() {
		t.Run(c.name+" reads", func(t *testing.T) {
			got, err := c.read(clientContext(t), shared, len(want))
			wire.Check(t, err)
			wire.Expect(t, "records", got, want)
		})
	}
}

func codecOfEachRecord(batches []wire.Batch) []wire.Codec {
	var codecs []wire.Codec
	for _, b := range batches {
		for range b.NumRecords {
			codecs = append(codecs, b.Codec())
		}
	}
	return codecs
}
