package settings

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAWrongSettingIsRefusedByName(t *testing.T) {
	for name, value := range map[string]string{
		"log.retention.hour":        "1",
		"log.retention.hours":       "a week",
		"num.partitions":            "0",
		"message.max.bytes":         "99999999999",
		"auto.create.topics.enable": "yes",
		"log.dirs":                  "/a,/b",
		"log.cleaner.enable":        "false",
		"log.cleanup.policy":        "shred",
		"compression.type":          "brotli",
	} {
		if _, err := ParseNode(Values{name: value}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s=%s: got %v, want an error that names it", name, value, err)
		}
	}
}

func TestKafkasOlderNamesAndTuningAreUnderstood(t *testing.T) {
	n, err := ParseNode(Values{
		"broker.id": "0", "log.dirs": " /data ", "log.retention.hours": "2",
		"zookeeper.connect": "localhost:2181", "num.io.threads": "8", "log.index.interval.bytes": "1",
	})
	if err != nil {
		t.Fatal(err)
	}
	if want := []string{"log.index.interval.bytes", "num.io.threads", "zookeeper.connect"}; n.ID != 0 || n.DataDir != "/data" || !slices.Equal(n.Unused, want) {
		t.Errorf("node %d in %q with %v unused", n.ID, n.DataDir, n.Unused)
	}
	if got := (Layers{Static: n.Inherited()}).Topic(nil).RetentionMillis; got != 2*hours {
		t.Errorf("topics keep records for %d ms, want two hours", got)
	}
}

func TestTheNearestLayerWins(t *testing.T) {
	layers := Layers{Static: Values{"log.retention.ms": "4"}}
	own := Values{}
	for _, step := range []struct {
		change func()
		want   string
		source kmsg.ConfigSource
	}{
		{func() {}, "4", kmsg.ConfigSourceStaticBrokerConfig},
		{func() { layers.Cluster = Values{"log.retention.ms": "3"} }, "3", kmsg.ConfigSourceDynamicDefaultBrokerConfig},
		{func() { layers.Broker = Values{"log.retention.ms": "2"} }, "2", kmsg.ConfigSourceDynamicBrokerConfig},
		{func() { own["retention.ms"] = "1" }, "1", kmsg.ConfigSourceDynamicTopicConfig},
	} {
		step.change()
		described := layers.Describe(TopicScope, own, nil)
		d := described[slices.IndexFunc(described, func(d Description) bool { return d.Name == "retention.ms" })]
		if d.Value != step.want || d.Source != step.source {
			t.Errorf("got %s from %v, want %s from %v", d.Value, d.Source, step.want, step.source)
		}
	}
}

func TestAFlushLimitOverridesWriteCaching(t *testing.T) {
	layers := Layers{Static: Values{"log.write.caching": "true"}}
	if !layers.WriteCaching(nil) || layers.WriteCaching(Values{"flush.messages": "1"}) || layers.WriteCaching(Values{"write.caching": "false"}) {
		t.Error("only a topic with no word of its own should be caching")
	}
}

func TestEditsApplyTogetherOrNotAtAll(t *testing.T) {
	before := Values{"retention.ms": "5"}
	after, err := Alter(TopicScope, before, []Edit{
		{Name: "cleanup.policy", Op: kmsg.IncrementalAlterConfigOpAppend, Value: "compact"},
		{Name: "retention.ms", Op: kmsg.IncrementalAlterConfigOpDelete},
	})
	if err != nil || len(after) != 1 || after["cleanup.policy"] != "delete,compact" {
		t.Errorf("got %v, %v", after, err)
	}
	if _, err := Alter(TopicScope, before, []Edit{{Name: "retention.ms", Value: "6"}, {Name: "segment.ms", Value: "0"}}); err == nil || before["retention.ms"] != "5" {
		t.Errorf("got %v, leaving %v", err, before)
	}
	if _, err := Alter(BrokerScope, nil, []Edit{{Name: "node.id", Value: "2"}}); err == nil {
		t.Error("a setting that is read only at start was accepted")
	}
}
