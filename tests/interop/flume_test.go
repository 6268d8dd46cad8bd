package interop

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// The first interceptor gives each event a topic header, and the second
// overwrites it with a word from the line. The sink obeys that header.
const flumeAgent = `
agent.sources = exec netcat
agent.channels = memory
agent.sinks = kafka
agent.channels.memory.type = memory

agent.sources.exec.type = exec
agent.sources.exec.channels = memory
agent.sources.exec.command = cat %s
agent.sources.exec.batchTimeout = 100

agent.sources.netcat.type = netcat
agent.sources.netcat.channels = memory
agent.sources.netcat.bind = 127.0.0.1
agent.sources.netcat.port = %d
agent.sources.netcat.interceptors = rest words
agent.sources.netcat.interceptors.rest.type = static
agent.sources.netcat.interceptors.rest.key = topic
agent.sources.netcat.interceptors.rest.value = flume-rest
agent.sources.netcat.interceptors.words.type = regex_extractor
agent.sources.netcat.interceptors.words.regex = (joe|dog)
agent.sources.netcat.interceptors.words.serializers = word
agent.sources.netcat.interceptors.words.serializers.word.name = topic

agent.sinks.kafka.type = org.apache.flume.sink.kafka.KafkaSink
agent.sinks.kafka.channel = memory
agent.sinks.kafka.kafka.bootstrap.servers = %s
agent.sinks.kafka.kafka.topic = flume-exec
agent.sinks.kafka.kafka.producer.acks = all
`

func TestFlumeDeliversAndRoutes(t *testing.T) {
	t.Parallel()
	addr, dir := subject.addr(t), t.TempDir()
	ctx, stop := context.WithTimeout(t.Context(), startTimeout)
	defer stop()
	file := filepath.Join(dir, "app.log")
	wire.Check(t, os.WriteFile(file, []byte("one\n张三\nthree\n"), 0o600))
	free, err := net.Listen("tcp", "127.0.0.1:0")
	wire.Check(t, err)
	wire.Check(t, free.Close())

	flume, err := testbed.Flume(ctx, dir, fmt.Sprintf(flumeAgent, file, free.Addr().(*net.TCPAddr).Port, addr), nil)
	wire.Check(t, err)
	flume.Stderr = t.Output()
	wire.Check(t, flume.Start())
	defer func() {
		stop()
		_ = flume.Wait() // It says that it was killed.
	}()
	conn, err := net.Dial("tcp", free.Addr().String())
	for ; err != nil && ctx.Err() == nil; conn, err = net.Dial("tcp", free.Addr().String()) {
		time.Sleep(100 * time.Millisecond)
	}
	wire.Check(t, err)
	defer func() { wire.Check(t, conn.Close()) }()
	_, err = io.WriteString(conn, "hello joe\na dog\na cat\nbye joe\n")
	wire.Check(t, err)

	want := map[string][]string{"flume-exec": {"one", "张三", "three"}, "joe": {"hello joe", "bye joe"}, "dog": {"a dog"}, "flume-rest": {"a cat"}}
	client, err := kgo.NewClient(kgo.SeedBrokers(addr), kgo.ConsumeTopics(slices.Collect(maps.Keys(want))...),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.MetadataMaxAge(time.Second), kgo.FetchMaxWait(200*time.Millisecond))
	wire.Check(t, err)
	defer client.Close()
	got := make(map[string][]string)
	for count := 0; count < 7 && ctx.Err() == nil; {
		for record := range client.PollFetches(ctx).RecordsAll() {
			got[record.Topic] = append(got[record.Topic], string(record.Value))
			count++
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
