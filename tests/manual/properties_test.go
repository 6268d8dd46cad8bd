package manual

import (
	"bufio"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// These are the settings in the files that Kafka ships, with free ports.
const (
	stockCommon = `
# A comment, then a blank line.

num.network.threads=3
num.io.threads=8
socket.send.buffer.bytes=102400
socket.receive.buffer.bytes=102400
socket.request.max.bytes=104857600
log.dirs=DIR
num.partitions=1
num.recovery.threads.per.data.dir=1
offsets.topic.replication.factor=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
log.retention.hours=168
log.segment.bytes=1073741824
log.retention.check.interval.ms=300000
`
	stockWithZooKeeper = stockCommon + `broker.id=0
listeners=PLAINTEXT://:0
zookeeper.connect=localhost:2181
zookeeper.connection.timeout.ms=6000
group.initial.rebalance.delay.ms=0
`
	stockWithKRaft = stockCommon + `process.roles=broker,controller
node.id=1
controller.quorum.bootstrap.servers=localhost:9093
listeners=PLAINTEXT://:0,CONTROLLER://:9093
inter.broker.listener.name=PLAINTEXT
advertised.listeners=PLAINTEXT://localhost:0,CONTROLLER://localhost:9093
controller.listener.names=CONTROLLER
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SASL_SSL:SASL_SSL
share.coordinator.state.topic.replication.factor=1
share.coordinator.state.topic.min.isr=1
`
)

func TestKafkasStockSettingsStartANode(t *testing.T) {
	for name, c := range map[string]struct{ file, greeting string }{
		"2.4":                  {stockWithZooKeeper, "Troupe node 0 is listening on "},
		"4.4":                  {stockWithKRaft, "Troupe node 1 is listening on "},
		"4.4 saved on Windows": {"\uFEFF" + strings.NewReplacer("\n", " \r\n", "=", " = ").Replace(stockWithKRaft), "Troupe node 1 is listening on "},
	} {
		t.Run(name, func(t *testing.T) {
			o, dir := newOperator(t, 1), t.TempDir()
			file, data := filepath.Join(dir, "server.properties"), filepath.Join(dir, "data")
			wire.Check(t, os.WriteFile(file, []byte(strings.Replace(c.file, "DIR", filepath.ToSlash(data), 1)), 0o600))
			binary, err := bed.TroupeBinary()
			wire.Check(t, err)
			cmd := testbed.Command(o.ctx, binary, "serve", "--config", file, "--http", "off")
			var complaints strings.Builder
			cmd.Stderr = &complaints
			stdout, err := cmd.StdoutPipe()
			wire.Check(t, err)
			wire.Check(t, cmd.Start())
			stop := func() { _, _ = cmd.Process.Kill(), cmd.Wait() }
			defer stop()

			line, _ := bufio.NewReader(stdout).ReadString('\n')
			address, ok := strings.CutPrefix(strings.TrimSpace(line), c.greeting)
			if !ok || !strings.HasPrefix(address, "127.0.0.1:") {
				stop()
				t.Fatalf("it said %q and %s", line, &complaints)
			}
			o.troupe("hello\n", "produce", "t", "--brokers", address)
			wire.Expect(t, "consumed", o.troupe("", "consume", "t", "--from-beginning", "-n", "1", "--brokers", address), "hello\n")
			stop()
			if _, err := os.Stat(filepath.Join(data, "troupe.json")); err != nil || !strings.Contains(complaints.String(), "num.io.threads") {
				t.Errorf("log.dirs was not used (%v), or the unused settings were not named in %q", err, &complaints)
			}
		})
	}
}
