package scenario

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/troupe-broker/troupe/bench/internal/load"
	"github.com/troupe-broker/troupe/bench/internal/meter"
	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// These scenarios compare clients, not brokers: both sides use one Troupe node.

const lineBytes = 100

func toolScenarios() []Scenario {
	return []Scenario{
		{Name: "tools/kcat", About: "troupe produce and consume beside kcat, on a 1 GB file of 100 B lines", setup: tunedNode, troupeOnly: true, lasts: time.Minute, run: besideKcat},
		{Name: "tools/flume", About: "troupe collect beside Flume, on a 400 MB file of 100 B lines", setup: tunedNode, troupeOnly: true, lasts: time.Minute, run: besideFlume},
	}
}

// A toolTrial is a trial with a file of log lines.
type toolTrial struct {
	*trial
	troupe, dir, file string
	lines             int64
}

func (t *trial) withLogFile(size int64, run func(*toolTrial) error) (err error) {
	tt := &toolTrial{trial: t, lines: min(size, t.MaxBytes) / lineBytes}
	if tt.troupe, err = t.bed.TroupeBinary(); err != nil {
		return err
	}
	if tt.dir, err = os.MkdirTemp(t.Dir, "lines-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(tt.dir)) }()
	tt.file = filepath.Join(tt.dir, "input.log")
	file, err := os.Create(tt.file)
	if err != nil {
		return err
	}
	out, padding := bufio.NewWriterSize(file, mib), strings.Repeat("GET /index.html ", 6)[:lineBytes-len("000000000000 \n")]
	for i := range tt.lines {
		_, _ = fmt.Fprintf(out, "%012d %s\n", i, padding) // Flush reports it.
	}
	if err := errors.Join(out.Flush(), file.Sync(), file.Close()); err != nil {
		return err
	}
	return run(tt)
}

// timeCommand records how fast a command dealt with the lines, from its start to its exit.
func (t *toolTrial) timeCommand(name string, cmd *exec.Cmd) (time.Duration, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		return 0, fmt.Errorf("%s: %w\n%s", name, err, &stderr)
	}
	elapsed := time.Since(start)
	t.recordRate(name, "lines", t.lines, elapsed)
	t.record(name+": client CPU", "s", report.Lower, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
	return elapsed, nil
}

// timeReader times a command that must print the whole file.
func (t *toolTrial) timeReader(name string, cmd *exec.Cmd) (elapsed time.Duration, err error) {
	out, err := os.Create(filepath.Join(t.dir, "output"))
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, out.Close(), os.Remove(out.Name())) }()
	cmd.Stdout = out
	if elapsed, err = t.timeCommand(name, cmd); err != nil {
		return 0, err
	}
	info, err := out.Stat()
	if err == nil && info.Size() != t.lines*lineBytes {
		err = fmt.Errorf("%s printed %d bytes of %d", name, info.Size(), t.lines*lineBytes)
	}
	return elapsed, err
}

func (t *toolTrial) recordAdvantage(name string, ours, theirs time.Duration) {
	t.record(name, "times as fast", report.Higher, theirs.Seconds()/ours.Seconds())
}

// besideKcat has both write with acks=all, and each read what the other wrote.
func besideKcat(ctx context.Context, t *trial) error {
	return t.withLogFile(1e9, func(t *toolTrial) error {
		ours, err := t.newTopic(ctx, 1, synced)
		if err != nil {
			return err
		}
		theirs, err := t.newTopic(ctx, 1, synced)
		if err != nil {
			return err
		}
		troupe := func(args ...string) *exec.Cmd {
			return testbed.Command(ctx, t.troupe, append(args, "-b", t.addrs[0])...)
		}
		kcat := func(args ...string) *exec.Cmd {
			return testbed.Command(ctx, "kcat", append([]string{"-b", t.addrs[0], "-q"}, args...)...)
		}
		ourWrite, err1 := t.timeCommand("troupe produce", troupe("produce", ours.Name, t.file))
		theirWrite, err2 := t.timeCommand("kcat -P", kcat("-P", "-t", theirs.Name, "-X", "acks=all", "-l", t.file))
		ourRead, err3 := t.timeReader("troupe consume", troupe("consume", theirs.Name, "--from-beginning", "-n", fmt.Sprint(t.lines)))
		// By default kcat rests for a second whenever 100,000 records are waiting.
		theirRead, err4 := t.timeReader("kcat -C", kcat("-C", "-t", ours.Name, "-o", "beginning", "-c", fmt.Sprint(t.lines),
			"-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=2097151"))
		if err := errors.Join(err1, err2, err3, err4); err != nil {
			return err
		}
		t.recordAdvantage("produce over kcat", ourWrite, theirWrite)
		t.recordAdvantage("consume over kcat", ourRead, theirRead)
		return nil
	})
}

func besideFlume(ctx context.Context, t *trial) error {
	return t.withLogFile(4e8, func(t *toolTrial) error {
		topic, err := t.newTopic(ctx, 1, synced)
		if err != nil {
			return err
		}
		collect := func(glob string) *exec.Cmd {
			return testbed.Command(ctx, t.troupe, "collect", "-b", t.addrs[0], "--tail", glob, "--topic", topic.Name, "--state-dir", t.dir, "--once")
		}
		if _, err := testbed.Output(collect(t.file + ".absent")); err != nil { // The cluster makes its internal topics.
			return err
		}
		ours, err := t.timeCommand("troupe collect", collect(t.file))
		if err != nil {
			return err
		}
		if end, err := t.awaitEnd(ctx, topic, 0); err != nil || end < t.lines {
			return errors.Join(err, fmt.Errorf("the collector delivered at most %d of %d lines", end, t.lines))
		}
		theirs, err := t.timeFlume(ctx)
		if err == nil {
			t.recordAdvantage("collect over Flume", ours, theirs)
		}
		return err
	})
}

// flumeProperties are Flume at its fastest: large batches, and a channel that a crash loses.
const flumeProperties = `
agent.sources = files
agent.channels = memory
agent.sinks = kafka
agent.sources.files.type = TAILDIR
agent.sources.files.channels = memory
agent.sources.files.filegroups = all
agent.sources.files.filegroups.all = %[1]s
agent.sources.files.positionFile = %[1]s.positions
agent.sources.files.batchSize = 10000
agent.channels.memory.type = memory
agent.channels.memory.capacity = 100000
agent.channels.memory.transactionCapacity = 10000
agent.sinks.kafka.type = org.apache.flume.sink.kafka.KafkaSink
agent.sinks.kafka.channel = memory
agent.sinks.kafka.flumeBatchSize = 10000
agent.sinks.kafka.kafka.bootstrap.servers = %[2]s
agent.sinks.kafka.kafka.topic = %[3]s
agent.sinks.kafka.kafka.producer.acks = all
agent.sinks.kafka.kafka.producer.batch.size = 524288
agent.sinks.kafka.kafka.producer.linger.ms = 5
`

// timeFlume starts the clock at Flume's first record, so its JVM's start is free.
func (t *toolTrial) timeFlume(ctx context.Context) (time.Duration, error) {
	topic, err := t.newTopic(ctx, 1, synced)
	if err != nil {
		return 0, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	properties := fmt.Sprintf(flumeProperties, filepath.ToSlash(t.file), t.addrs[0], topic.Name)
	flume, err := testbed.Flume(ctx, t.dir, properties, []string{"-Xms1G", "-Xmx1G", "-XX:+UseParallelGC"})
	if err != nil {
		return 0, err
	} else if err := flume.Start(); err != nil {
		return 0, err
	}
	defer func() {
		stop()
		_ = flume.Wait() // It says that it was killed.
	}()
	if _, err := t.awaitEnd(ctx, topic, 1); err != nil {
		return 0, err
	}
	start, cpu := time.Now(), meter.Growth(meter.Processes{flume.Process.Pid}.CPU)
	if _, err := t.awaitEnd(ctx, topic, t.lines); err != nil {
		return 0, err
	}
	elapsed := time.Since(start)
	t.recordRate("Flume", "lines", t.lines, elapsed)
	if used, err := cpu(); t.metered(err) {
		t.record("Flume: client CPU", "s", report.Lower, used.Seconds())
	}
	return elapsed, nil
}

// awaitEnd returns the end of a topic of one partition, once it is at least that given.
func (t *toolTrial) awaitEnd(ctx context.Context, topic load.Topic, least int64) (end int64, err error) {
	client, err := load.NewClient(t.addrs)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	err = poll(ctx, func() error {
		ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic.Name)
		if end = ends[topic.Name][0].Offset; err == nil && end < least {
			err = fmt.Errorf("topic %s has %d of %d records", topic.Name, end, least)
		}
		return err
	})
	return end, err
}
