package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/feed"
)

type produceFlags struct {
	key, keySeparator string
	headers           []string
	partition         int32
	acks, compression string
	json, whole       bool
	format            string
	transaction       bool
	transactionalID   string
}

func produceCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "produce TOPIC [FILE...]",
		Short: "Write records to a topic",
		Long: `Write one record for each line of the files, or of standard input.

The topic is created if the cluster creates topics on demand.`,
		Example: `  echo hello | troupe produce greetings
  troupe produce users --key-separator , -H source=import users.csv
  troupe produce images --whole cat.png dog.png
  troupe consume orders --from-beginning --to-end --json | troupe produce copy --json --transaction`,
		Args: cobra.MinimumNArgs(1),
	}
	var f produceFlags
	flags := cmd.Flags()
	flags.StringVarP(&f.key, "key", "k", "", "give this `key` to records that have none")
	flags.StringVarP(&f.keySeparator, "key-separator", "K", "", "split each line into key and value at the first `text`; \\t is a tab")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "add the header `KEY=VALUE` to each record; may be repeated")
	flags.Int32VarP(&f.partition, "partition", "p", -1, "write to this `partition`; -1 chooses by key")
	choice(cmd, &f.acks, "acks", "how many replicas must have a record", "all", "1", "0")
	compressionFlag(cmd, &f.compression)
	flags.BoolVar(&f.json, "json", false, "read a JSON record from each line, as consume --json prints them")
	flags.BoolVar(&f.whole, "whole", false, "make one record of each file, byte for byte")
	flags.StringVarP(&f.format, "format", "f", "", "read records in this `layout`, such as '%k %v{hex}\\n'")
	flags.BoolVar(&f.transaction, "transaction", false, "write all the records or none, in one transaction")
	flags.StringVar(&f.transactionalID, "transactional-id", "", "the `id` of that transaction (default: a random one); implies --transaction")
	cmd.MarkFlagsMutuallyExclusive("key-separator", "json", "whole", "format")
	return clientCommand(cmd, func(s *session, args []string) error { return f.run(s, args[0], args[1:]) })
}

func (f *produceFlags) run(s *session, topic string, files []string) error {
	if f.transaction = f.transaction || f.transactionalID != ""; f.transaction && f.acks != "all" {
		return usageErrorf("a transaction needs --acks all")
	}
	p := &producer{produceFlags: f, deadlines: deadlines{timeout: s.timeout}}
	if err := p.parseFlags(s.cmd); err != nil {
		return err
	}
	size, err := totalSize(files) // A misspelt file is told before anything is written.
	if err != nil {
		return err
	}
	if err := p.open(s, topic); err != nil {
		return err
	}
	defer p.client.Close()
	defer collectLessOften()()

	// An interrupt ends the reading. What was read is still written, unless it
	// is part of a transaction.
	reading, stop := context.WithCancelCause(s.ctx)
	defer stop(nil)
	p.stop, p.promise = stop, p.acknowledged
	err = p.readAll(reading, s, files, size)
	if err := p.finish(s.timeout, err); err != nil {
		return err
	}
	if isTerminal(s.cmd.ErrOrStderr()) {
		s.note("Wrote %s to %s.", count(p.written.Load(), "record"), topic)
	}
	return nil
}

// producer writes records, and stops the reading when one fails.
type producer struct {
	*produceFlags
	client       *kgo.Client
	fixedKey     []byte
	fixedHeaders []kgo.RecordHeader
	// limit is the size of the largest batch, and so bounds a record.
	limit     int
	records   feed.Records
	deadlines deadlines

	promise func(*kgo.Record, error)
	stop    context.CancelCauseFunc
	written atomic.Int64
	failure atomic.Pointer[error]
}

func (p *producer) parseFlags(cmd *cobra.Command) error {
	if cmd.Flags().Changed("key") {
		p.fixedKey = append([]byte{}, p.key...)
	}
	p.keySeparator = strings.ReplaceAll(p.keySeparator, `\t`, "\t")
	for _, header := range p.headers {
		key, value, ok := strings.Cut(header, "=")
		if !ok {
			return usageErrorf("header %q is not KEY=VALUE", header)
		}
		p.fixedHeaders = append(p.fixedHeaders, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	return nil
}

func (p *producer) open(s *session, name string) error {
	ctx, cancel := context.WithTimeout(s.ctx, s.timeout)
	defer cancel()
	topic, err := feed.Prepare(ctx, s.client, name)
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return notFound("topic", name, s.topicNames)
	} else if err != nil {
		return err
	}
	codec, err := feed.Codec(p.compression)
	if err != nil {
		return err
	}
	p.limit = int(topic.BatchBytes)
	options := []kgo.Opt{
		kgo.DefaultProduceTopic(name), kgo.DefaultProduceTopicAlways(), kgo.ProducerBatchCompression(codec),
		kgo.ProducerBatchMaxBytes(topic.BatchBytes), kgo.ProducerLinger(5 * time.Millisecond),
		kgo.MaxBufferedRecords(100_000), kgo.MaxBufferedBytes(max(16<<20, 2*p.limit)),
		kgo.StopProducerOnDataLossDetected(),
	}
	if p.partition != -1 {
		if err := checkPartition(name, p.partition, int(topic.Partitions)); err != nil {
			return err
		}
		options = append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	switch {
	case p.transaction:
		const longestAllowed = 15 * time.Minute // By default.
		options = append(options, kgo.TransactionalID(cmp.Or(p.transactionalID, "troupe-produce-"+rand.Text())), kgo.TransactionTimeout(longestAllowed))
	case p.acks == "all":
		options = append(options, kgo.AllowIdempotentProduceCancellation())
	case p.acks == "1":
		options = append(options, kgo.RequiredAcks(kgo.LeaderAck()), kgo.DisableIdempotentWrite())
	default:
		options = append(options, kgo.RequiredAcks(kgo.NoAck()), kgo.DisableIdempotentWrite())
	}
	if p.client, err = s.newClient(options...); err != nil || !p.transaction {
		return err
	}
	if err = p.client.BeginTransaction(); err != nil {
		p.client.Close()
	}
	return err
}

// write blocks while the client's buffer is full.
func (p *producer) write(record *kgo.Record) {
	if p.failure.Load() != nil {
		return
	}
	if record.Key == nil {
		record.Key = p.fixedKey
	}
	if record.Headers == nil {
		record.Headers = p.fixedHeaders
	} else {
		record.Headers = append(record.Headers, p.fixedHeaders...)
	}
	record.Partition = p.partition
	p.client.Produce(p.deadlines.next(), record, p.promise)
}

func (p *producer) acknowledged(_ *kgo.Record, err error) {
	if err == nil {
		p.written.Add(1)
		return
	} else if errors.Is(err, context.Canceled) {
		err = kgo.ErrRecordTimeout
	}
	if failure := fmt.Errorf("cannot write a record: %w", err); p.failure.CompareAndSwap(nil, &failure) {
		p.stop(failure)
	}
}

// finish waits for every record, and commits if neither they nor the reading failed.
func (p *producer) finish(timeout time.Duration, readErr error) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*timeout) // Records time out first, and say why.
	defer cancel()
	err := cmp.Or(p.client.Flush(ctx), readErr)
	if failure := p.failure.Load(); failure != nil {
		err = *failure
	}
	switch {
	case p.transaction && err == nil:
		if err := p.client.EndTransaction(ctx, kgo.TryCommit); err != nil {
			return fmt.Errorf("the commit was not confirmed: %w", err)
		}
	case p.transaction:
		_ = p.client.EndTransaction(ctx, kgo.TryAbort) // Or else it times out.
		return fmt.Errorf("%w; the transaction was not committed", err)
	case err != nil:
		return fmt.Errorf("%w; %s written", err, count(p.written.Load(), "record"))
	}
	return nil
}
