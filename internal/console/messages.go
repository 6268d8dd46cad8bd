package console

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/console/filter"
	"github.com/troupe-broker/troupe/internal/feed"
	"github.com/troupe-broker/troupe/internal/seek"
)

const (
	messagesPerPage = 50
	// maxCandidates is how many records, of all partitions, a page is chosen from.
	maxCandidates = 2000
)

type messagesPage struct {
	Partitions int
	Messages   []message
	// Problem is what is wrong with the query.
	Problem string
	// Stream is where the script gets the results of a search or a live tail.
	Stream, Next string
}

// query is what the address asks of a topic.
type query struct {
	cursor
	filter       *filter.Filter // Nil matches all.
	tail, latest bool
}

func parsePosition(text string) (seek.Position, error) {
	position, err := seek.Parse(strings.TrimSpace(text), time.UTC)
	if err != nil {
		return position, invalid("%q is not a position: %v.", text, err)
	}
	return position, nil
}

func (v *visit) readQuery(t kadm.TopicDetail) (q query, err error) {
	if source := strings.TrimSpace(v.Query("filter")); source != "" {
		if q.filter, err = filter.Compile(source); err != nil {
			return q, invalid("%v", err)
		}
	}
	partitions := kadm.TopicDetails{t.Topic: t}.TopicsSet()
	if text := strings.TrimSpace(v.Query("partition")); text != "" {
		p, err := findPartition(t, text)
		if err != nil {
			return q, err
		}
		partitions = kadm.TopicsSet{t.Topic: {p.Partition: {}}}
	}
	position, from, resume := seek.Position{Kind: seek.AtStart}, strings.TrimSpace(v.Query("from")), v.Query("resume")
	switch q.tail = v.Query("tail") != ""; {
	case q.tail:
		position = seek.Position{}
	case from != "":
		if position, err = parsePosition(from); err != nil {
			return q, err
		}
	case q.filter == nil:
		q.latest, position = true, seek.Position{N: -int64(candidatesEach(len(partitions[t.Topic])))}
	}
	q.cursor, err = position.Locate(v.ctx, v.admin, partitions, false)
	if v.tolerate(err); resume != "" {
		return q, q.resume(resume)
	}
	return q, nil
}

func candidatesEach(partitions int) int {
	return max(1, min(messagesPerPage, maxCandidates/max(1, partitions)))
}

func (v *visit) messages() (any, error) {
	t, err := v.describeTopic()
	if err != nil {
		return nil, err
	}
	p := messagesPage{Partitions: len(t.Partitions)}
	switch q, err := v.readQuery(t); {
	case err != nil:
		_, p.Problem = explain(err)
	case q.tail || q.filter != nil:
		p.Stream = topicPath(t.Topic) + "/messages/stream?" + v.r.URL.RawQuery
	case q.latest:
		p.Messages = v.latest(q.cursor)
	default:
		if p.Messages = v.following(q.cursor); q.left() > 0 {
			p.Next = v.With("resume", q.cursor)
		}
	}
	return p, nil
}

// latest has the newest first.
func (v *visit) latest(c cursor) (newest []message) {
	v.tolerate(v.scan(c, func(r *kgo.Record) step {
		newest = append(newest, newMessage(r))
		return proceed
	}, nil))
	slices.SortFunc(newest, func(a, b message) int { return cmp.Or(b.Time.Compare(a.Time), cmp.Compare(b.Offset, a.Offset)) })
	return newest[:min(len(newest), messagesPerPage)]
}

// following merges the partitions by time, each in its own order, and leaves the
// cursor at the first records that did not fit.
func (v *visit) following(c cursor) (page []message) {
	queues, depth := make(map[int32][]message), candidatesEach(len(c))
	v.tolerate(v.scan(c, func(r *kgo.Record) step {
		if queues[r.Partition] = append(queues[r.Partition], newMessage(r)); len(queues[r.Partition]) == depth {
			return leavePartition
		}
		return proceed
	}, nil))
	for len(page) < messagesPerPage {
		var oldest *message
		for _, p := range c {
			if queue := queues[p.Partition]; len(queue) > 0 && (oldest == nil || queue[0].Time.Before(oldest.Time)) {
				oldest = &queue[0]
			}
		}
		if oldest == nil {
			break
		}
		page, queues[oldest.Partition] = append(page, *oldest), queues[oldest.Partition][1:]
	}
	for i, p := range c {
		if queue := queues[p.Partition]; len(queue) > 0 {
			c[i].At = queue[0].Offset
		}
	}
	return page
}

func (v *visit) produce() (string, error) {
	partition, partitionErr := v.number("partition", math.MaxInt32)
	headers, err := readPairs(v.Posted("headers"))
	if err := cmp.Or(partitionErr, err); err != nil {
		return "", err
	}
	t, err := v.describeTopic()
	if err != nil {
		return "", err
	}
	record := &kgo.Record{Topic: t.Topic, Partition: int32(partition)}
	if key := v.Posted("key"); key != "" {
		record.Key = []byte(key)
	}
	if v.Posted("null") == "" { // Browsers send every line break as CRLF.
		record.Value = []byte(strings.ReplaceAll(v.Posted("value"), "\r\n", "\n"))
	}
	for _, h := range headers {
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: h.Key, Value: []byte(h.Value)})
	}
	limits, err := feed.Prepare(v.ctx, v.client, t.Topic)
	if err != nil {
		return "", err
	}
	options := []kgo.Opt{kgo.ProducerLinger(0), kgo.ProducerBatchMaxBytes(limits.BatchBytes), kgo.AllowIdempotentProduceCancellation()}
	if partition >= 0 {
		if _, err := findPartition(t, strings.TrimSpace(v.Posted("partition"))); err != nil {
			return "", err
		}
		options = append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	client, err := v.newClient(options...)
	if err != nil {
		return "", err
	}
	defer client.Close()
	return topicPath(t.Topic) + "/messages?done=produced", client.ProduceSync(v.ctx, record).FirstErr()
}
