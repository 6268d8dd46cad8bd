package ecosystem

import (
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

func TestDistributedConnectCopiesAFileThroughATopic(t *testing.T) {
	t.Parallel()
	s := visit(t, shared)
	free, err := net.Listen("tcp", "127.0.0.1:0")
	wire.Check(t, err)
	rest := "http://" + free.Addr().String()
	wire.Check(t, free.Close())
	s.daemon(s.classPath(testbed.ConnectClassPath), "org.apache.kafka.connect.cli.ConnectDistributed", s.file(`
bootstrap.servers=`+s.brokers+`
listeners=`+rest+`
group.id=connect
config.storage.topic=connect-configs
offset.storage.topic=connect-offsets
status.storage.topic=connect-status
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
plugin.discovery=service_load
`))

	const lines = "one\ntwo\nthree\n"
	source, sink := s.file(lines), s.file("")
	for name, config := range map[string]string{
		"source": fmt.Sprintf(`{"connector.class": "FileStreamSource", "file": %q, "topic": "lines"}`, source),
		"sink":   fmt.Sprintf(`{"connector.class": "FileStreamSink", "file": %q, "topics": "lines"}`, sink),
	} {
		s.await("Connect to take the "+name, func() bool {
			request, err := http.NewRequestWithContext(s.ctx, http.MethodPut, rest+"/connectors/"+name+"/config", strings.NewReader(config))
			wire.Check(t, err)
			request.Header.Set("Content-Type", "application/json")
			response, err := http.DefaultClient.Do(request)
			return err == nil && response.Body.Close() == nil && response.StatusCode < http.StatusMultipleChoices
		})
	}
	s.await("the lines to reach the sink", func() bool {
		copied, err := os.ReadFile(sink)
		return err == nil && string(copied) == lines
	})
}

// The configuration is the one in the manual.
func TestMirrorMakerMovesTopicsAndOffsetsFromKafka(t *testing.T) {
	t.Parallel()
	troupe := visit(t, shared)
	kafka := visit(t, func() (*testbed.Cluster, error) { return bed.Start(troupe.ctx, testbed.Config{Broker: testbed.Kafka}) })
	t.Cleanup(func() { wire.Check(t, kafka.Close()) })
	kafka.create("orders", 1, map[string]*string{"retention.ms": new("7200000")})
	kafka.produce("orders", "a", "b", "c")
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: "orders", At: 3, LeaderEpoch: -1})
	wire.Check(t, kafka.admin.CommitAllOffsets(kafka.ctx, "billing", offsets))

	manual, err := os.ReadFile("../../../docs/migrating.md")
	wire.Check(t, err)
	config := regexp.MustCompile("(?s)```properties\n(.*?)```").FindSubmatch(manual)[1]
	addresses := strings.NewReplacer("kafka-1:9092", kafka.brokers, "troupe-1:9092", troupe.brokers)
	troupe.daemon(troupe.classPath(testbed.ConnectClassPath), "org.apache.kafka.connect.mirror.MirrorMaker", troupe.file(addresses.Replace(string(config))), "--clusters", "troupe")

	wire.Expect(t, "mirrored records", valuesOf(troupe.consume("orders", 3)), []string{"a", "b", "c"})
	troupe.await("the group's offset", func() bool {
		fetched, err := troupe.admin.FetchOffsets(troupe.ctx, "billing")
		return err == nil && fetched["orders"][0].At == 3
	})
	described, err := troupe.admin.DescribeTopicConfigs(troupe.ctx, "orders")
	wire.Check(t, err)
	for _, c := range described[0].Configs {
		if c.Key == "retention.ms" {
			wire.Expect(t, "mirrored retention", c.MaybeValue(), "7200000")
		}
	}
}
