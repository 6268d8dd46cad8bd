package troupe_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe"
)

// A node with no port, used through franz-go. Package client adds types, actors and transforms.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "troupe-")
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	node, err := troupe.Start(ctx, troupe.Config{DataDir: dir})
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = node.Close() }()
	client, err := node.Client(kgo.ConsumeTopics("orders"), kgo.AllowAutoTopicCreation())
	if err != nil {
		log.Panic(err)
	}
	defer client.Close()

	if err := client.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("one teapot")}).FirstErr(); err != nil {
		log.Panic(err)
	}
	for _, record := range client.PollFetches(ctx).Records() {
		fmt.Printf("%s\n", record.Value)
	}
	// Output: one teapot
}

// One of three application instances that form a cluster, and serve outside clients too.
func ExampleClusterConfig() {
	node, err := troupe.Start(context.Background(), troupe.Config{
		NodeID:   1,
		DataDir:  "data-1",
		Listen:   "127.0.0.1:9092",
		Settings: map[string]string{"log.retention.hours": "24"},
		Cluster: troupe.ClusterConfig{
			Listen:          "127.0.0.1:7401",
			Join:            []string{"127.0.0.1:7401", "127.0.0.1:7402", "127.0.0.1:7403"},
			BootstrapExpect: 3,
			Secret:          os.Getenv("TROUPE_CLUSTER_SECRET"),
		},
	})
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = node.Close() }()
}
