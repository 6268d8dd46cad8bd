package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

func txnCommand() *cobra.Command {
	return parent("txn", "Inspect and abort transactions", txnListCommand(), txnDescribeCommand(), txnAbortCommand())
}

type transactionRow struct {
	ID          string `json:"transactional_id"`
	State       string `json:"state"`
	Producer    int64  `json:"producer_id"`
	Coordinator int32  `json:"coordinator"`
}

// openRow is a transaction as one of its partitions sees it.
type openRow struct {
	Partition   int32      `json:"partition"`
	Producer    int64      `json:"producer_id"`
	Epoch       int16      `json:"producer_epoch"`
	StartOffset int64      `json:"start_offset"`
	LastWrite   *time.Time `json:"last_write"`
}

func txnListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List transactional ids, or the transactions that hold up a topic's readers",
		Example: "  troupe txn list\n  troupe txn list --topic orders",
		Args:    cobra.NoArgs,
	}
	topic := cmd.Flags().StringP("topic", "t", "", "list the transactions that are open in this `topic`")
	return adminCommand(cmd, func(s *session, _ []string) error {
		if *topic != "" {
			producers, err := s.openTransactions(*topic)
			var rows []openRow
			for _, p := range producers {
				rows = append(rows, openRow{p.Partition, p.ProducerID, p.ProducerEpoch, p.CurrentTxnStartOffset, knownTime(p.LastTimestamp)})
			}
			if err != nil {
				return err
			}
			return s.show(rows)
		}
		listed, err := s.admin.ListTransactions(s.ctx, nil, nil)
		if err != nil {
			return err
		}
		var rows []transactionRow
		for _, t := range listed.Sorted() {
			rows = append(rows, transactionRow{t.TxnID, t.State, t.ProducerID, t.Coordinator})
		}
		return s.show(rows)
	})
}

func (s *session) openTransactions(topic string) ([]kadm.DescribedProducer, error) {
	partitions, err := s.partitions(nil, topic)
	if err != nil {
		return nil, err
	}
	described, err := s.admin.DescribeProducers(s.ctx, partitions)
	for _, p := range described.SortedPartitions() {
		if p.Err != nil && err == nil {
			err = fmt.Errorf("partition %s: %w", topicPartition{p.Topic, p.Partition}, p.Err)
		}
	}
	return slices.DeleteFunc(described.SortedProducers(), func(p kadm.DescribedProducer) bool { return p.CurrentTxnStartOffset < 0 }), err
}

type transactionDescription struct {
	ID            string       `json:"transactional_id"`
	State         string       `json:"state"`
	Producer      int64        `json:"producer_id"`
	Epoch         int16        `json:"producer_epoch"`
	Coordinator   int32        `json:"coordinator"`
	Started       *time.Time   `json:"started"`
	TimeoutMillis int32        `json:"timeout_ms"`
	Partitions    list[string] `json:"partitions"`
}

func (s *session) transaction(id string) (kadm.DescribedTransaction, error) {
	described, err := s.admin.DescribeTransactions(s.ctx, id)
	if err = cmp.Or(err, described[id].Err); errors.Is(err, kerr.TransactionalIDNotFound) {
		err = notFound("transactional id", id, s.transactionalIDs)
	}
	return described[id], err
}

func txnDescribeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "describe TRANSACTIONAL_ID",
		Short:   "Show a transactional id's latest transaction",
		Example: "  troupe txn describe billing-1",
		Args:    cobra.ExactArgs(1),
	}
	return adminCommand(cmd, func(s *session, args []string) error {
		t, err := s.transaction(args[0])
		if err != nil {
			return err
		}
		d := transactionDescription{t.TxnID, t.State, t.ProducerID, t.ProducerEpoch, t.Coordinator, knownTime(t.StartTimestamp), t.TimeoutMillis, nil}
		for _, tp := range sorted(t.Topics) {
			d.Partitions = append(d.Partitions, tp.String())
		}
		return s.show(d)
	})
}

type abortedTransaction struct {
	Producer int64 `json:"aborted_producer_id"`
}

func txnAbortCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "abort [TRANSACTIONAL_ID]",
		Short: "Abort an open transaction",
		Long: `Abort the open transaction of a transactional id, and fence its producer.

A hanging transaction, which its coordinator has forgotten, is named by --topic and
--producer-id instead. Those are in ` + "`troupe txn list --topic`.",
		Example: "  troupe txn abort billing-1\n  troupe txn abort --topic orders --producer-id 4012",
		Args:    cobra.MaximumNArgs(1),
	}
	topic := cmd.Flags().StringP("topic", "t", "", "the `topic` in which a transaction hangs")
	producer := cmd.Flags().Int64("producer-id", -1, "the `id` of that transaction's producer")
	return destructiveCommand(cmd, func(s *session, args []string) error {
		switch {
		case len(args) == 1 && *producer == -1:
			return s.abort(args[0])
		case len(args) == 0 && *producer >= 0 && *topic != "":
			return s.abortHanging(*topic, *producer)
		}
		return usageErrorf("give either a transactional id, or --topic and --producer-id")
	})
}

// abort starts a new producer with the id, which is how Kafka ends its predecessor's transaction.
func (s *session) abort(id string) error {
	t, err := s.transaction(id)
	if err != nil {
		return err
	} else if t.State != "Ongoing" {
		return fmt.Errorf("%q has no open transaction: its state is %s", id, t.State)
	}
	if err := s.confirm("Abort the transaction of %s, and fence its producer?", id); err != nil {
		return err
	}
	successor, err := s.newClient(kgo.TransactionalID(id), kgo.TransactionTimeout(time.Duration(t.TimeoutMillis)*time.Millisecond))
	if err != nil {
		return err
	}
	defer successor.Close()
	if _, _, err := successor.ProducerID(s.ctx); err != nil {
		return fmt.Errorf("cannot abort the transaction of %q: %w", id, err)
	}
	return s.report(abortedTransaction{t.ProducerID}, "Aborted the transaction of %s.", id)
}

func (s *session) abortHanging(topic string, producer int64) error {
	// To abort a part of a live transaction would let the rest of it commit.
	live, err := s.admin.ListTransactions(s.ctx, []int64{producer}, []string{"Ongoing", "PrepareCommit", "PrepareAbort"})
	if err != nil {
		return err
	} else if ids := live.TransactionalIDs(); len(ids) > 0 {
		return fmt.Errorf("that transaction is not hanging: abort it by its transactional id, %q", ids[0])
	}
	open, err := s.openTransactions(topic)
	if open = slices.DeleteFunc(open, func(p kadm.DescribedProducer) bool { return p.ProducerID != producer }); err != nil {
		return err
	} else if len(open) == 0 {
		return exitErrorf(exitNotFound, "producer %d has no open transaction in topic %q", producer, topic)
	}
	if err := s.confirm("Abort the transaction of producer %d in %s of %s?", producer, count(len(open), "partition"), topic); err != nil {
		return err
	}
	for _, p := range open {
		marker := kadm.TxnMarkers{ProducerID: producer, ProducerEpoch: p.ProducerEpoch, CoordinatorEpoch: max(0, p.CoordinatorEpoch)}
		marker.Topics.Add(topic, p.Partition)
		responses, err := s.admin.WriteTxnMarkers(s.ctx, marker)
		for _, response := range responses.SortedPartitions() {
			err = cmp.Or(err, response.Err)
		}
		if err != nil {
			return fmt.Errorf("partition %s: %w", topicPartition{topic, p.Partition}, err)
		}
	}
	return s.report(abortedTransaction{producer}, "Aborted the transaction of producer %d in %s.", producer, topic)
}
