// Cluster is an application whose three instances form a replicated broker. Each
// greets the others through it, and runs until it is interrupted.
//
//	export TROUPE_CLUSTER_SECRET=$(openssl rand -hex 16)
//	go run . -id 1 &
//	go run . -id 2 &
//	go run . -id 3
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/client"
)

var greetings = client.Topic[string, string]{Name: "greetings", Partitions: 3, Replicas: 3}

type instance struct {
	id     int
	peers  []string // The cluster addresses of all instances, in order of id.
	secret string
	dir    string
}

func main() {
	id := flag.Int("id", 1, "this instance's place in -peers, from 1")
	peers := flag.String("peers", "127.0.0.1:7401,127.0.0.1:7402,127.0.0.1:7403", "every instance's cluster address")
	dir := flag.String("dir", "troupe-data", "where the instances keep their data")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := instance{*id, strings.Split(*peers, ","), os.Getenv("TROUPE_CLUSTER_SECRET"), *dir}.run(ctx, os.Stdout)
	if stop(); err != nil {
		log.Fatal(err)
	}
}

func (in instance) run(ctx context.Context, out io.Writer) (err error) {
	if in.id < 1 || in.id > len(in.peers) {
		return fmt.Errorf("-id must be from 1 to %d", len(in.peers))
	}
	// This waits for the others: for all at first, and later for a majority.
	node, err := troupe.Start(ctx, troupe.Config{
		NodeID:  int32(in.id),
		DataDir: filepath.Join(in.dir, strconv.Itoa(in.id)),
		Listen:  "127.0.0.1:0", // The other instances' clients come here.
		Cluster: troupe.ClusterConfig{Listen: in.peers[in.id-1], Join: in.peers, BootstrapExpect: len(in.peers), Secret: in.secret},
	})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, node.Close()) }()

	if err := greetings.Ensure(ctx, node); err != nil {
		return err
	}
	producer, err := client.NewProducer(node, greetings, client.ProducerConfig{})
	if err != nil {
		return err
	}
	_, err = producer.Send(ctx, client.Message[string, string]{Key: strconv.Itoa(in.id), Value: "hello"})
	if err := errors.Join(err, producer.Close()); err != nil {
		return err
	}

	consumer, err := client.NewConsumer(ctx, node, greetings, client.ConsumerConfig{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, consumer.Close()) }()
	for record, err := range consumer.Records(ctx) {
		if err == nil {
			_, err = fmt.Fprintf(out, "instance %d heard %s from %s\n", in.id, record.Value, record.Key)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
