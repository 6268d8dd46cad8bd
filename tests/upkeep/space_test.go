package upkeep

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/troupetest"
)

func TestSpaceComesBackOnAQuietNodeWhoseTopicsShareAVolume(t *testing.T) {
	for name, free := range map[string]func(cluster) error{
		"deleting the topic": func(c cluster) error {
			_, err := c.admin.DeleteTopic(c.t.Context(), "brief")
			return err
		},
		"deleting its records": func(c cluster) error {
			var offsets kadm.Offsets
			offsets.Add(kadm.Offset{Topic: "brief", At: -1})
			_, err := c.admin.DeleteRecords(c.t.Context(), offsets)
			return err
		},
		"retention": func(c cluster) error {
			_, err := c.admin.AlterTopicConfigs(c.t.Context(), []kadm.AlterConfig{{Name: "retention.ms", Value: new("1")}}, "brief")
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := start(t, troupetest.Start)
			c.create("brief", 1)
			c.create("lasting", 1)
			client := c.Client(kgo.ProducerBatchCompression(kgo.NoCompression()))
			var kept []string
			for i := range 20 {
				c.write(client, "brief", "k", strings.Repeat("x", 500<<10))
				c.write(client, "lasting", "k", "v")
				kept = append(kept, fmt.Sprintf("%d:k=v", i))
			}
			c.write(client, "lasting", "end", "1")
			check(t, free(c))

			var held int64
			c.await(func() string { return fmt.Sprint("sealed volumes hold ", held, " bytes") }, func() bool {
				held = c.sealedBytes(1)
				return held > 0 && held < 100<<10
			})
			c.Restart(1)
			c.awaitRecords("lasting", kept...)
		})
	}
}

func TestAFollowerThatMissedWhatRetentionDroppedStartsAfresh(t *testing.T) {
	c := start(t, troupetest.StartCluster)
	c.create("t", 3)
	away, client := c.Leader("t", 0)%3+1, c.Client()
	c.write(client, "t", "k", "0")
	c.Stop(away)
	c.write(client, "t", "k", "1", "k", "2", "k", "3")
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: "t", At: 3}) // In the middle of a batch.
	deleted, err := c.admin.DeleteRecords(t.Context(), offsets)
	check(t, err)
	check(t, deleted.Error())

	c.Restart(away)
	c.MoveLeader("t", 0, away)
	c.write(client, "t", "end", "1")
	c.awaitRecords("t", "3:k=3")
}
