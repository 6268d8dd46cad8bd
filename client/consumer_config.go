package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Assignor is how a group shares out partitions. Its members must agree on one.
type Assignor int

// The assignors, which work with their namesakes in other Kafka clients. All but
// the first take every partition from every member at each rebalance.
const (
	CooperativeSticky Assignor = iota
	Sticky
	Range
	RoundRobin
)

// ConsumerConfig tunes a [Consumer]. With the zero value it reads the committed
// records of every partition from the start, outside any group.
type ConsumerConfig struct {
	// Group shares the partitions among its members, and remembers their offsets.
	// With none, which is the default, there are no commits and no rebalances.
	Group string
	// MoreTopics are read too, with the same codecs. The default is none.
	MoreTopics []string
	// Start is where a partition with no committed offset begins. It defaults to
	// Earliest. Unless commits are manual, a group commits any other start at once,
	// so that it is chosen only once. A partition that is added while the consumer
	// runs always begins at Earliest.
	Start Position
	// ReadUncommitted also delivers the records of open and aborted transactions.
	// By default they are not.
	ReadUncommitted bool
	// MaxPollRecords limits what one Poll returns. It defaults to 500.
	MaxPollRecords int

	// Assignor defaults to CooperativeSticky.
	Assignor Assignor
	// ManualCommit leaves all commits to the caller. By default a record counts as
	// handled once the caller asks for more, and its offset is committed every
	// CommitInterval, before its partition is revoked, and by Close.
	ManualCommit bool
	// CommitInterval defaults to 5 seconds, and must be at least 100 ms.
	CommitInterval time.Duration
	// Listener is told of rebalances. By default nobody is.
	Listener RebalanceListener

	// Interceptors default to none.
	Interceptors []ConsumerInterceptor
	// Logger is told of failures that no call can return. It defaults to slog.Default().
	Logger *slog.Logger
	// Options are for franz-go, such as kgo.SessionTimeout. Those that set its
	// callbacks or what it consumes and commits must not be used.
	Options []kgo.Opt
}

// A RebalanceListener follows which partitions a member of a group has. Its
// functions are called one at a time, from another goroutine. Any may be nil.
type RebalanceListener struct {
	// Assigned is called before the partitions are read, maybe while records of
	// others are being handled. Any offsets that it returns overrule the group's
	// and Start, which is how offsets are kept elsewhere. After an error, which
	// Poll returns, the consumer joins again. It is called without a group too.
	Assigned func(context.Context, []TopicPartition) (Offsets, error)
	// Revoked is called before the partitions go to another member, and never while
	// records are being handled. It may still commit.
	Revoked func(context.Context, []TopicPartition)
	// Lost is called instead if they may have gone already, so that a commit would fail.
	Lost func(context.Context, []TopicPartition)
}

// fetchOptions keep transaction markers, so that offsets move past them and lag reaches zero.
func fetchOptions(readUncommitted bool) []kgo.Opt {
	// A partition that is added or resumed waits for the fetch under way.
	const fetchWait = 250 * time.Millisecond
	isolation := kgo.ReadCommitted()
	if readUncommitted {
		isolation = kgo.ReadUncommitted()
	}
	return []kgo.Opt{kgo.FetchIsolationLevel(isolation), kgo.KeepControlRecords(), kgo.FetchMaxWait(fetchWait), kgo.MetadataMaxAge(discoverInterval)}
}

func (s *source) kafkaOptions() ([]kgo.Opt, error) {
	c := s.config
	balancer := map[Assignor]kgo.GroupBalancer{
		CooperativeSticky: kgo.CooperativeStickyBalancer(), Sticky: kgo.StickyBalancer(),
		Range: kgo.RangeBalancer(), RoundRobin: kgo.RoundRobinBalancer(),
	}[c.Assignor]
	options := fetchOptions(c.ReadUncommitted)
	switch {
	case balancer == nil:
		return nil, fmt.Errorf("unknown Assignor %d", c.Assignor)
	case c.MaxPollRecords < 0:
		return nil, errors.New("negative MaxPollRecords")
	case c.Start.offset < 0:
		return nil, errors.New("negative offset in Start")
	case c.Group == "":
		return options, nil
	case c.ManualCommit:
		options = append(options, kgo.DisableAutoCommit())
	default:
		options = append(options, kgo.AutoCommitMarks(), kgo.AutoCommitInterval(cmp.Or(c.CommitInterval, 5*time.Second)), kgo.AutoCommitCallback(s.onCommit(s.logCommit)))
	}
	return append(options,
		kgo.ConsumerGroup(c.Group), kgo.Balancers(balancer), kgo.BlockRebalanceOnPoll(),
		kgo.AdjustFetchOffsetsFn(s.assigned), kgo.OnPartitionsRevoked(s.revoked), kgo.OnPartitionsLost(s.lost),
	), nil
}
