package frontend

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/internal/buffers"
	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/storage"
)

// fetchWithRedirect is the version of Fetch from which an error names the new leader.
const fetchWithRedirect = 16

const readCommitted = 1

// fetchCall is a Fetch request being filled.
type fetchCall struct {
	*call
	request *kmsg.FetchRequest
	reads   []partitionRead
	// bytes have been found so far, of at most limit. Some are not yet read.
	bytes, unread, limit int
	// urgent is set once waiting would be of no use.
	urgent bool
	// woken is when the request was read or, if the node traces, last woken.
	woken time.Time
	held  loan
}

// partitionRead is what one partition has yielded so far.
type partitionRead struct {
	*fetchPosition
	replica *actors.Replica
	err     error
	view    partitions.View
	// Its size is that of its records, or else of its spans.
	size    int
	records *buffers.Buffer
	spans   []storage.Span
	next    int64
	full    bool
	aborted []partitions.AbortedTxn

	diverging   kmsg.FetchResponseTopicPartitionDivergingEpoch
	readInstead int32 // A replica nearer to the client, or -1.
}

// fetch reads committed bytes straight from the logs, without the replicas'
// mailboxes. If there are too few, it waits to be woken by a new View.
func (c *call) fetch(request *kmsg.FetchRequest) error {
	session, err := c.sessions.open(request)
	if err != nil {
		response := request.ResponseKind().(*kmsg.FetchResponse)
		response.ErrorCode = fault.Code(err)
		return c.reply(response)
	}
	defer session.release()
	f := fetchCall{call: c, request: request, woken: c.received, limit: int(min(request.MaxBytes, c.node.Settings.MaxFetchBytes))}
	quota := c.quota(controller.FetchRate)
	if quota.limit > 0 { // A second's worth at a time keeps the pauses short.
		f.limit = int(min(int64(f.limit), quota.limit))
	}
	f.locate(session.positions)
	request.Topics, request.ForgottenTopics = nil, nil // The session has all that is needed of them.
	c.repay()
	defer f.held.repay()
	defer f.releaseRecords()
	defer f.measure()
	if f.readAll(); !f.satisfied() {
		f.wait()
	}
	c.throttle(quota, f.bytes)
	return f.respond(session)
}

func (f *fetchCall) locate(positions []*fetchPosition) {
	image := f.node.Image()
	f.reads = make([]partitionRead, len(positions))
	for i, position := range positions {
		r := &f.reads[i]
		r.fetchPosition, r.next, r.readInstead = position, position.offset, -1
		r.diverging.Default()
		if r.replica, r.err = f.replica(image, position.topic, position.partition); r.err == nil {
			r.view = r.replica.CurrentView(f.ctx)
			r.err = f.checkPosition(image, r)
		}
		r.full = r.diverging.Epoch >= 0 || r.readInstead >= 0
		f.urgent = f.urgent || r.full
	}
}

// checkPosition settles whether this is the right replica, and whether the
// client's history is that of the log.
func (f *fetchCall) checkPosition(image *controller.Image, r *partitionRead) error {
	if err := r.view.CheckEpoch(r.leaderEpoch); err != nil {
		return err
	}
	nearest := int32(-1)
	if f.request.Rack != "" {
		nearest = image.NearestReplica(r.replica.ID, f.request.Rack)
	}
	switch {
	case !r.view.Leading && nearest != f.node.ID:
		return kerr.NotLeaderForPartition
	case r.view.Leading && nearest >= 0 && nearest != f.node.ID && r.offset >= r.view.Start && r.offset <= r.view.End:
		r.readInstead = nearest
	case r.view.Leading && r.lastEpoch >= 0 && r.offset >= r.view.Start:
		epoch, end := r.view.EndOfEpoch(r.lastEpoch)
		if end < 0 {
			return kerr.OffsetOutOfRange
		} else if epoch < r.lastEpoch || end < r.offset {
			r.diverging.Epoch, r.diverging.EndOffset = epoch, end
		}
	}
	return nil
}

func (f *fetchCall) satisfied() bool {
	return f.urgent || f.bytes >= int(f.request.MinBytes) || f.request.MaxWaitMillis <= 0 || len(f.reads) == 0
}

func (f *fetchCall) wait() {
	wake := make(chan struct{}, 1)
	for i := range f.reads {
		f.reads[i].replica.Watch(wake)
	}
	defer func() {
		for i := range f.reads {
			f.reads[i].replica.Unwatch(wake)
		}
	}()
	timeout := time.NewTimer(min(time.Duration(f.request.MaxWaitMillis)*time.Millisecond, f.node.Settings.IdleTimeout))
	defer timeout.Stop()
	for f.readAll(); !f.satisfied(); f.readAll() {
		select {
		case <-wake:
			if f.node.Tracer != nil {
				f.woken = time.Now()
			}
		case <-timeout.C:
			return
		case <-f.squeezed():
			return
		case <-f.ctx.Done():
			return
		}
	}
}

// readAll adds whatever has become readable since it was last called.
func (f *fetchCall) readAll() {
	for i := range f.reads {
		r := &f.reads[i]
		if r.err == nil && !r.full {
			r.err = f.read(r)
		}
		f.urgent = f.urgent || r.err != nil
	}
	f.account()
}

func (f *fetchCall) read(r *partitionRead) error {
	view := r.replica.View()
	if view.LeaderEpoch != r.view.LeaderEpoch || view.Leading != r.view.Leading {
		return kerr.NotLeaderForPartition
	}
	r.view = view
	if r.next < view.Start || r.next > view.End {
		if !view.Leading { // Only the leader knows the log's bounds for sure.
			return kerr.NotLeaderForPartition
		}
		return kerr.OffsetOutOfRange
	}
	end, held := view.Readable(f.request.IsolationLevel == readCommitted), r.size
	room := min(int(r.maxBytes)-held, f.limit-f.bytes)
	if r.next >= end {
		return nil
	}
	// The first batch of a reply is sent whatever its size, or a consumer with
	// too small a limit would be stuck for good.
	if first := f.bytes == 0; first || room > 0 {
		if first && f.reserve() != nil {
			return kerr.RequestTimedOut
		}
		room = min(room, f.limit-f.bytes)
		next, err := f.gather(r, end, max(room, 0), first)
		if err != nil && held == 0 {
			return readFailure(r.replica, err)
		}
		if f.request.IsolationLevel == readCommitted && next > r.next {
			r.noteAborted(next)
		}
		r.next, f.bytes = next, f.bytes+r.size-held
	}
	// Only whole batches are sent, so what is full may be short of its limit.
	r.full = r.next < end
	f.urgent = f.urgent || r.full && f.bytes+max(room-(r.size-held), 0) >= int(f.request.MinBytes)
	return nil
}

// gather reads a few batches at once. Many it only measures, to be streamed.
func (f *fetchCall) gather(r *partitionRead, end int64, room int, first bool) (next int64, err error) {
	log := r.replica.Log
	if len(r.spans) > 0 || r.size == 0 && log.WorthMeasuring(r.next, end, room) {
		if r.spans, next = log.Measure(r.spans, r.next, end, room, first); len(r.spans) > 0 {
			f.unread, r.size = f.unread-r.size, 0
			for _, span := range r.spans {
				r.size += span.Bytes
			}
			f.unread += r.size
			return next, nil
		}
	}
	if r.records == nil {
		r.records = f.node.Buffers.Get(0)
	}
	next, err = log.Read(r.records, r.next, end, room, first)
	r.size = len(r.records.B)
	return next, err
}

// noteAborted uses the view under which the records were read, since a later one
// may have forgotten a transaction that compaction has removed.
func (r *partitionRead) noteAborted(next int64) {
	for _, txn := range r.view.Aborted.Overlapping(r.next, next) {
		if r.next == r.offset || txn.First >= r.next { // Otherwise an earlier read found it.
			r.aborted = append(r.aborted, txn)
		}
	}
}

func (f *fetchCall) releaseRecords() {
	for i := range f.reads {
		f.reads[i].records.Release()
		for _, span := range f.reads[i].spans {
			span.Release()
		}
	}
}
