// Package format keeps a data directory in each stored format, and opens them all.
package format

import (
	"archive/zip"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/tests/wire"
)

var write = flag.String("write", "", "write a directory in the present format to this new zip `file`")

type broker struct {
	*troupe.Node
	t     *testing.T
	ctx   context.Context
	admin *kadm.Client
}

func start(t *testing.T, dir string) broker {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	node, err := troupe.Start(ctx, troupe.Config{DataDir: dir, Settings: map[string]string{
		"log.cleaner.backoff.ms": "50", "log.retention.ms": "-1", // Nothing may expire, however old the files get.
		"offsets.retention.minutes": "99999999", "offsets.topic.num.partitions": "2", "transaction.state.log.num.partitions": "2",
	}})
	wire.Check(t, err)
	t.Cleanup(func() { wire.Check(t, node.Close()) })
	b := broker{Node: node, t: t, ctx: ctx}
	b.admin = kadm.NewClient(b.client())
	return b
}

func (b broker) client(opts ...kgo.Opt) *kgo.Client {
	b.t.Helper()
	client, err := b.Client(opts...)
	wire.Check(b.t, err)
	b.t.Cleanup(client.Close)
	return client
}

func (b broker) produce(client *kgo.Client, topic, key, value string) {
	b.t.Helper()
	wire.Check(b.t, client.ProduceSync(b.ctx, &kgo.Record{Topic: topic, Key: []byte(key), Value: []byte(value)}).FirstErr())
}

// read returns the committed records before the one whose key is "end".
func (b broker) read(topic string) (records []string) {
	b.t.Helper()
	client := b.client(kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	for {
		fetches := client.PollFetches(b.ctx)
		wire.Check(b.t, fetches.Err())
		for _, r := range fetches.Records() {
			if string(r.Key) == "end" {
				return records
			}
			records = append(records, fmt.Sprintf("%d:%s=%s", r.Offset, r.Key, r.Value))
		}
	}
}

func TestEveryStoredFormatOpensWhole(t *testing.T) {
	archives, _ := filepath.Glob("testdata/format-*.zip")
	if len(archives) == 0 {
		t.Fatal("there is no stored directory")
	}
	for _, path := range archives {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := zip.OpenReader(path)
			wire.Check(t, err)
			dir := t.TempDir()
			wire.Check(t, errors.Join(os.CopyFS(dir, archive), archive.Close()))
			expectContents(start(t, dir))
		})
	}
}

func expectContents(b broker) {
	t := b.t
	wire.Expect(t, "the compacted topic", b.read("compacted"), []string{"1:b=1", "2:a=2"})
	offsets, err := b.admin.FetchOffsets(b.ctx, "readers")
	wire.Check(t, err)
	wire.Expect(t, "the group's offset", offsets["plain"][0].At, 1)
	users, err := b.admin.DescribeUserSCRAMs(b.ctx)
	wire.Check(t, err)
	wire.Expect(t, "the user's credentials", len(users["app"].CredInfos), 1)

	// Its owner's return aborts the open transaction, if its timeout has not.
	producer := b.client(kgo.TransactionalID("writer"))
	wire.Check(t, producer.BeginTransaction())
	b.produce(producer, "plain", "end", "")
	wire.Check(t, producer.EndTransaction(b.ctx, kgo.TryCommit))
	wire.Expect(t, "the plain topic", b.read("plain"), []string{"0:k=plain", "1:k=committed"})
}

func TestWriteThePresentFormat(t *testing.T) {
	if *write == "" {
		t.Skip("a new format's directory is written with -write testdata/format-N.zip")
	}
	dir := t.TempDir()
	b := start(t, dir)
	_, plainErr := b.admin.CreateTopic(b.ctx, 1, 1, nil, "plain")
	_, compactedErr := b.admin.CreateTopic(b.ctx, 1, 1, map[string]*string{
		"cleanup.policy": new("compact"), "segment.ms": new("1"), "min.cleanable.dirty.ratio": new("0"),
	}, "compacted")
	_, userErr := b.admin.AlterUserSCRAMs(b.ctx, nil, []kadm.UpsertSCRAM{{User: "app", Mechanism: kadm.ScramSha256, Iterations: 4096, Password: "for tests only"}})
	wire.Check(t, errors.Join(plainErr, compactedErr, userErr))

	plain, transactional := b.client(), b.client(kgo.TransactionalID("writer"))
	for _, pair := range [][2]string{{"a", "1"}, {"b", "1"}, {"a", "2"}, {"end", ""}} {
		b.produce(plain, "compacted", pair[0], pair[1])
	}
	wire.Await(t, "compaction", func() bool { return len(b.read("compacted")) == 2 })
	b.produce(plain, "plain", "k", "plain")
	for _, outcome := range []string{"committed", "aborted", "open"} {
		wire.Check(t, transactional.BeginTransaction())
		if b.produce(transactional, "plain", "k", outcome); outcome != "open" {
			wire.Check(t, transactional.EndTransaction(b.ctx, outcome == "committed"))
		}
	}
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: "plain", At: 1, LeaderEpoch: -1})
	wire.Check(t, errors.Join(b.admin.CommitAllOffsets(b.ctx, "readers", offsets), b.Close(), os.Remove(filepath.Join(dir, "ballast"))))

	file, err := os.OpenFile(*write, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	wire.Check(t, err)
	archive := zip.NewWriter(file)
	wire.Check(t, errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close(), file.Close()))
}
