package testbed

import (
	"context"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"
)

// prepareKafka makes each node a KRaft broker and controller in one process.
func prepareKafka(ctx context.Context, c *Cluster, config Config) error {
	classPath, err := KafkaClassPath(ctx)
	if err != nil {
		return err
	}
	jvmOptions := config.JVMOptions
	if jvmOptions == nil {
		jvmOptions = quickStartJVMOptions()
	}
	// A cluster id is 16 bytes in unpadded base64: 22 digits, the last mostly padding.
	clusterID := rand.Text()[:21] + "A"

	var formatting errgroup.Group
	for _, n := range c.Nodes {
		properties := n.DataDir + ".properties"
		n.command = func() *exec.Cmd {
			return classPath.CommandWith(context.Background(), jvmOptions, "kafka.Kafka", properties)
		}
		n.format = func(ctx context.Context) error {
			_, err := Output(classPath.Command(ctx, "kafka.tools.StorageTool",
				"format", "--cluster-id", clusterID, "--config", properties))
			return err
		}
		formatting.Go(func() error {
			settings := kafkaSettings(c, n)
			maps.Copy(settings, config.Settings)
			if err := os.WriteFile(properties, []byte(strings.Join(assignments(settings), "\n")), 0o600); err != nil {
				return err
			}
			return n.format(ctx)
		})
	}
	return formatting.Wait()
}

// kafkaSettings departs from Kafka's defaults only where they cannot work on a
// cluster of this size.
func kafkaSettings(c *Cluster, n *Node) map[string]string {
	voters := make([]string, len(c.Nodes))
	for i, voter := range c.Nodes {
		voters[i] = fmt.Sprintf("%d@%s", voter.ID, voter.ClusterAddr)
	}
	replicas, inSync := fmt.Sprint(min(3, len(c.Nodes))), "1"
	if len(c.Nodes) >= 3 {
		inSync = "2"
	}
	return map[string]string{
		"process.roles":                  "broker,controller",
		"node.id":                        fmt.Sprint(n.ID),
		"log.dirs":                       filepath.ToSlash(n.DataDir),
		"listeners":                      "PLAINTEXT://" + n.Addr + ",CONTROLLER://" + n.ClusterAddr,
		"controller.listener.names":      "CONTROLLER",
		"controller.quorum.voters":       strings.Join(voters, ","),
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",

		"offsets.topic.replication.factor":                 replicas,
		"transaction.state.log.replication.factor":         replicas,
		"transaction.state.log.min.isr":                    inSync,
		"share.coordinator.state.topic.replication.factor": replicas,
		"share.coordinator.state.topic.min.isr":            inSync,
	}
}
