package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/seek"
)

type consumeFlags struct {
	fromBeginning bool
	from          position
	partitions    []int32
	count         uint64
	toEnd         bool
	group         string
	isolation     string
	format        string
	json, raw     bool
}

func consumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "consume TOPIC...",
		Short: "Print a topic's records",
		Long: `Print the value of each new record on a line, until interrupted.

In --format, %k is the key, %v the value, %t the topic, %p the partition, %o the
offset, %d the timestamp and %h{%k=%v } the headers. %v{hex} and %v{base64} encode.`,
		Example: `  troupe consume orders --from-beginning -n 10
  troupe consume orders --from 15m --to-end --json
  troupe consume orders --group billing -f '%p:%o %k %v\n'`,
		Args: cobra.MinimumNArgs(1),
	}
	var f consumeFlags
	flags := cmd.Flags()
	flags.BoolVar(&f.fromBeginning, "from-beginning", false, "begin at the oldest record; the same as --from start")
	flags.VarP(&f.from, "from", "o", "begin at: "+seek.Help)
	flags.Int32SliceVarP(&f.partitions, "partition", "p", nil, "read only these `partitions`")
	flags.Uint64VarP(&f.count, "count", "n", 0, "stop after `COUNT` records")
	flags.BoolVarP(&f.toEnd, "to-end", "e", false, "stop at the present end of each partition")
	flags.StringVarP(&f.group, "group", "g", "", "join this `group`, resume from its offsets, and commit what is printed")
	choice(cmd, &f.isolation, "isolation", "which records of transactions to read", "read_committed", "read_uncommitted")
	flags.StringVarP(&f.format, "format", "f", "", "print each record in this `layout` (default '%v\\n')")
	flags.BoolVar(&f.json, "json", false, "print each record as a line of JSON")
	flags.BoolVar(&f.raw, "raw", false, "do not decode the records of internal topics")
	cmd.MarkFlagsMutuallyExclusive("from-beginning", "from")
	cmd.MarkFlagsMutuallyExclusive("group", "partition")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	return clientCommand(cmd, f.run)
}

func (f *consumeFlags) committed() bool { return f.isolation == "read_committed" }

func (f *consumeFlags) run(s *session, topics []string) (err error) {
	if f.fromBeginning || f.toEnd && f.from.text == "" { // From the end to the end would be nothing.
		f.from.Kind = seek.AtStart
	}
	c := &consumer{consumeFlags: f, session: s, limited: s.cmd.Flags().Changed("count")}
	if c.output, err = newRecordWriter(s.out, f); err != nil {
		return err
	}
	partitions, err := s.partitions(f.partitions, topics...)
	if err != nil {
		return err
	}
	if f.toEnd {
		if c.ends, err = newFinishLine(s, f, partitions); err != nil {
			return err
		}
	}
	if c.reader, err = s.newClient(f.options(partitions)...); err != nil {
		return err
	}
	defer c.reader.Close()
	defer collectLessOften()()

	// Outlive a closed pipe, so as to leave the group.
	closedPipe := make(chan os.Signal, 1)
	signal.Notify(closedPipe, syscall.SIGPIPE)
	defer signal.Stop(closedPipe)
	if err = c.consume(); errors.Is(err, syscall.EPIPE) {
		err = nil
	}
	return cmp.Or(err, c.commit())
}

func (f *consumeFlags) options(partitions kadm.TopicsSet) []kgo.Opt {
	start := f.from.ForConsumer()
	options := []kgo.Opt{
		kgo.ConsumeStartOffset(start), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.KeepControlRecords(), // They have offsets, and may be the last before the end.
		kgo.FetchMaxWait(time.Second), kgo.MetadataMaxAge(10 * time.Second),
	}
	if f.committed() {
		options = append(options, kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if f.group != "" {
		options = append(options, kgo.ConsumerGroup(f.group), kgo.AutoCommitMarks(), kgo.AutoCommitInterval(time.Second),
			kgo.Balancers(kgo.RangeBalancer(), kgo.RoundRobinBalancer(), kgo.CooperativeStickyBalancer()))
	}
	if len(f.partitions) == 0 {
		return append(options, kgo.ConsumeTopics(partitions.Topics()...))
	}
	offsets := make(map[string]map[int32]kgo.Offset)
	for topic := range partitions {
		offsets[topic] = make(map[int32]kgo.Offset)
		for _, partition := range f.partitions {
			offsets[topic][partition] = start
		}
	}
	return append(options, kgo.ConsumePartitions(offsets))
}

type consumer struct {
	*consumeFlags
	session *session
	reader  *kgo.Client
	output  *recordWriter
	limited bool        // If so, count is how many records are still to print.
	ends    *finishLine // Nil without --to-end.
}

func (c *consumer) counted() bool { return c.limited && c.count == 0 }

func (c *consumer) consume() error {
	const quiet = time.Second
	s, lastHeard := c.session, time.Now()
	for !c.counted() && (c.ends == nil || !c.ends.crossed()) {
		ctx, cancel := context.WithTimeout(s.ctx, quiet)
		fetches := c.reader.PollFetches(ctx)
		cancel()
		if s.ctx.Err() != nil && (c.limited || c.toEnd) {
			return s.ctx.Err() // The output is incomplete.
		} else if s.ctx.Err() != nil {
			return nil
		}
		if err := cmp.Or(c.print(fetches), c.check(fetches)); err != nil {
			return err
		}
		if c.ends == nil || !fetches.Empty() {
			lastHeard = time.Now()
		} else if err := c.ends.catchUp(); err == nil {
			lastHeard = time.Now()
		} else if time.Since(lastHeard) > s.timeout {
			return err
		}
	}
	return nil
}

// check passes over what the client recovers from.
func (c *consumer) check(fetches kgo.Fetches) error {
	for _, failure := range fetches.Errors() {
		_, lostData := errors.AsType[*kgo.ErrDataLoss](failure.Err)
		_, lostGroup := errors.AsType[*kgo.ErrGroupSession](failure.Err)
		switch {
		case errors.Is(failure.Err, context.DeadlineExceeded):
		case errors.Is(failure.Err, kerr.UnknownTopicOrPartition), errors.Is(failure.Err, kerr.UnknownTopicID):
			return exitErrorf(exitNotFound, "topic %q was deleted", failure.Topic)
		case lostData, lostGroup && !isLasting(failure.Err):
			c.session.note("troupe: %v", failure.Err)
		case failure.Topic == "":
			return failure.Err
		default:
			return fmt.Errorf("partition %s: %w", topicPartition{failure.Topic, failure.Partition}, failure.Err)
		}
	}
	return nil
}

// isLasting reports whether joining the group again would fail the same way.
func isLasting(err error) bool {
	return exitCode(err) == exitDenied || errors.Is(err, kerr.InconsistentGroupProtocol) ||
		errors.Is(err, kerr.InvalidGroupID) || errors.Is(err, kerr.InvalidSessionTimeout) || errors.Is(err, kerr.GroupMaxSizeReached)
}

// print marks records for commit only once they are written out.
func (c *consumer) print(fetches kgo.Fetches) error {
	var newest []*kgo.Record
	fetches.EachPartition(func(p kgo.FetchTopicPartition) {
		records := p.Records
		if c.ends != nil {
			records = c.ends.admit(topicPartition{p.Topic, p.Partition}, records)
		}
		taken := 0
		for ; taken < len(records) && (!c.counted() || records[taken].Attrs.IsControl()); taken++ {
			if record := records[taken]; !record.Attrs.IsControl() {
				c.output.write(record)
				c.count--
			}
		}
		if taken > 0 {
			newest = append(newest, records[taken-1])
		}
	})
	if err := c.output.flush(); err != nil {
		return err
	}
	c.reader.MarkCommitRecords(newest...)
	return nil
}

func (c *consumer) commit() error {
	if c.group == "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.session.ctx), c.session.timeout)
	defer cancel()
	if err := c.reader.CommitMarkedOffsets(ctx); err != nil {
		return fmt.Errorf("cannot commit the offsets of group %q: %w", c.group, err)
	}
	return nil
}
