package client_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/troupe-broker/troupe/client"
)

func TestEnsureGrowsAndConfiguresATopicButNeverShrinksIt(t *testing.T) {
	f := newFixture(t, 2)
	remote := client.Remote{Brokers: f.Addrs()}
	var racers errgroup.Group
	for range 4 {
		racers.Go(func() error {
			return topic{Name: "events", Partitions: 4, Replicas: 1, Settings: map[string]string{"retention.ms": "60000"}}.Ensure(f.ctx, remote)
		})
	}
	f.must(racers.Wait())
	f.must(topic{Name: "events"}.Ensure(f.ctx, remote))
	f.refused(topic{Name: "events", Partitions: 3}.Ensure(f.ctx, remote), "has 4 partitions")
	f.refused(topic{Name: "events", Partitions: 5, Replicas: 3}.Ensure(f.ctx, remote), "has 1 replicas")
	f.refused(topic{Name: "events", Settings: map[string]string{"retention.mz": "1"}}.Ensure(f.ctx, remote), "retention.mz")
	f.refused(topic{Name: "new", Settings: map[string]string{"retention.mz": "1"}}.Ensure(f.ctx, remote), "retention.mz")
	f.refused(topic{Name: "no spaces"}.Ensure(f.ctx, remote), "no spaces")

	admin := kadm.NewClient(f.Client())
	topics, err := admin.ListTopics(f.ctx)
	f.must(err)
	f.equal(topics.Names(), []string{"events"})
	f.equal(len(topics["events"].Partitions), 4)
	described, err := admin.DescribeTopicConfigs(f.ctx, "events")
	f.must(err)
	settings := make(map[string]string)
	for _, setting := range described[0].Configs {
		settings[setting.Key] = setting.MaybeValue()
	}
	f.equal(settings["retention.ms"], "60000")
}

// roundTrip returns a value as it was stored, and as it was read back.
func roundTrip[V any](f *fixture, name string, codec client.Codec[V], value V) (stored string, read V) {
	f.Helper()
	typed, node := client.Topic[string, V]{Name: name, Value: codec}, f.Node(1)
	f.must(typed.Ensure(f.ctx, node))
	producer, err := client.NewProducer(node, typed, client.ProducerConfig{})
	f.must(err)
	_, err = producer.Send(f.ctx, client.Message[string, V]{Value: value})
	f.must(err)
	f.must(producer.Close())
	consumer, err := client.NewConsumer(f.ctx, node, typed, client.ConsumerConfig{})
	f.must(err)
	records, err := consumer.Poll(f.ctx)
	f.must(err)
	f.must(consumer.Close())
	return f.read(f.consumer(topic{Name: name}, client.ConsumerConfig{}), 1)[0], records[0].Value
}

func TestCodecsDefaultByType(t *testing.T) {
	f := newFixture(t, 1)
	type order struct{ Items int }

	stored, bytes := roundTrip(f, "bytes", nil, []byte{0, 0xff})
	f.equal([]any{stored, bytes}, []any{"\x00\xff", []byte{0, 0xff}})
	stored, object := roundTrip(f, "json", nil, order{3})
	f.equal([]any{stored, object}, []any{`{"Items":3}`, order{3}})
	stored, generated := roundTrip(f, "protobuf", nil, wrapperspb.String("hi"))
	f.equal([]any{stored, generated.GetValue()}, []any{"\x0a\x02hi", "hi"})
	stored, generated = roundTrip(f, "empty-protobuf", client.Protobuf[*wrapperspb.StringValue](), wrapperspb.String(""))
	f.equal([]any{stored, generated != nil}, []any{"", true})
	stored, text := roundTrip(f, "quoted", client.JSON[string](), "hi")
	f.equal([]any{stored, text}, []any{`"hi"`, "hi"})
}
