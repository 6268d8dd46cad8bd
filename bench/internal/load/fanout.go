package load

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"
)

// An Audience is consumer groups of one member each, which all follow one stream.
type Audience struct {
	stream  *Stream
	readers []*reader
}

// NewAudience returns once each group has joined and read all that the stream wrote so far.
func NewAudience(ctx context.Context, stream *Stream, groups int) (*Audience, error) {
	a := &Audience{stream: stream}
	for i := range groups {
		r, err := newReader(stream.topic, kgo.ConsumerGroup(fmt.Sprintf("%s-%d", stream.topic.Name, i)))
		if err != nil {
			a.Close()
			return nil, err
		}
		a.readers = append(a.readers, r)
	}
	if err := a.each(ctx, a.catchUp); err != nil {
		a.Close()
		return nil, err
	}
	return a, nil
}

// Close has the members leave their groups.
func (a *Audience) Close() {
	var clients fleet
	for _, r := range a.readers {
		clients = append(clients, r.client)
	}
	clients.close()
}

// Run runs the stream up to the limit, and returns once every group has
// consumed exactly what was produced.
func (a *Audience) Run(ctx context.Context, limit Limit) (Produced, error) {
	producing, stop := context.WithCancel(ctx)
	var produced Produced
	var producer errgroup.Group
	producer.Go(func() (err error) {
		defer stop()
		produced, err = a.stream.Run(producing, limit)
		return err
	})
	err := a.each(ctx, func(ctx context.Context, r *reader) error {
		// How many records there are is known only once the last is acknowledged.
		if err := r.readUntil(producing, math.MaxInt64, nil); !errors.Is(err, context.Canceled) {
			return err
		}
		return a.catchUp(ctx, r)
	})
	err = errors.Join(err, producer.Wait())
	return produced, err
}

func (a *Audience) catchUp(ctx context.Context, r *reader) error {
	if err := r.readUntil(ctx, a.stream.written.Records, nil); err != nil {
		return err
	}
	return r.consumed.Verify(a.stream.written)
}

func (a *Audience) each(ctx context.Context, work func(context.Context, *reader) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, r := range a.readers {
		group.Go(func() error { return work(ctx, r) })
	}
	return group.Wait()
}
