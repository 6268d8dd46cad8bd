package frontend

import (
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	openingEpoch = 0
	closingEpoch = -1
	// staleSession is how long a session must be idle before it makes way for another.
	staleSession = 2 * time.Minute
	// maxSessionBytes limits all sessions together, at positionBytes and the name for each partition.
	maxSessionBytes = 64 << 20
	positionBytes   = 160
)

// fetchSessions spares clients from naming every partition in every Fetch.
type fetchSessions struct {
	limit int

	mu    sync.Mutex
	byID  map[int32]*fetchSession
	bytes int
}

// fetchSession is the partitions of one client. With an id of zero it lasts for
// one request.
type fetchSession struct {
	id       int32
	epoch    int32     // The next one expected. Guarded by fetchSessions.mu.
	lastUsed time.Time // Likewise.
	weighed  int       // Likewise: its bytes, as last counted.

	busy        sync.Mutex // Held while a request uses the rest.
	incremental bool
	bytes       int
	positions   []*fetchPosition
	byPartition map[partitionRef]*fetchPosition
}

type partitionRef struct {
	topic     topicRef
	partition int32
}

// fetchPosition is where a client is in one partition.
type fetchPosition struct {
	partitionRef
	offset                 int64
	maxBytes               int32
	leaderEpoch, lastEpoch int32

	// told is what the client last heard of the log: its start, last stable
	// offset and high watermark.
	told   [3]int64
	served bool
}

// open returns the session for a request, brought up to date with it.
func (c *fetchSessions) open(request *kmsg.FetchRequest) (*fetchSession, error) {
	session, err := c.find(request)
	if err != nil {
		return nil, err
	}
	session.busy.Lock()
	session.incremental = request.SessionEpoch > openingEpoch
	session.update(request)
	if emptied := session.incremental && len(session.positions) == 0; emptied {
		c.mu.Lock()
		c.drop(session.id)
		c.mu.Unlock()
		session.id = 0
	} else if !c.weigh(session) {
		if session.incremental {
			session.release()
			return nil, kerr.FetchSessionIDNotFound
		}
		session.id = 0
	}
	return session, nil
}

// weigh drops a session that has outgrown the room for all, and then reports false.
func (c *fetchSessions) weigh(session *fetchSession) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byID[session.id] != session {
		return true
	}
	c.bytes, session.weighed = c.bytes+session.bytes-session.weighed, session.bytes
	if c.bytes > maxSessionBytes {
		c.dropStale(session.lastUsed)
	}
	fits := c.bytes <= maxSessionBytes
	if !fits {
		c.drop(session.id)
	}
	return fits
}

func (c *fetchSessions) drop(id int32) {
	if session := c.byID[id]; session != nil {
		c.bytes -= session.weighed
		delete(c.byID, id)
	}
}

func (c *fetchSessions) dropStale(now time.Time) {
	for id, session := range c.byID {
		if now.Sub(session.lastUsed) > staleSession {
			c.drop(id)
		}
	}
}

func (c *fetchSessions) find(request *kmsg.FetchRequest) (*fetchSession, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if request.SessionEpoch == openingEpoch || request.SessionEpoch == closingEpoch {
		c.drop(request.SessionID)
		session := &fetchSession{epoch: 1, lastUsed: now, byPartition: make(map[partitionRef]*fetchPosition)}
		if request.SessionEpoch == openingEpoch && c.makeRoom(now) {
			for session.id == 0 || c.byID[session.id] != nil {
				session.id = rand.Int32()
			}
			c.byID[session.id] = session
		}
		return session, nil
	}
	session := c.byID[request.SessionID]
	if session == nil {
		return nil, kerr.FetchSessionIDNotFound
	} else if session.epoch != request.SessionEpoch {
		return nil, kerr.InvalidFetchSessionEpoch
	}
	session.epoch, session.lastUsed = session.epoch%math.MaxInt32+1, now
	return session, nil
}

func (c *fetchSessions) makeRoom(now time.Time) bool {
	if len(c.byID) >= c.limit {
		c.dropStale(now)
	}
	return len(c.byID) < c.limit
}

func (s *fetchSession) release() { s.busy.Unlock() }

func (s *fetchSession) update(request *kmsg.FetchRequest) {
	for _, topic := range request.Topics {
		for _, p := range topic.Partitions {
			ref := partitionRef{topicRef{topic.Topic, topic.TopicID}, p.Partition}
			position := s.byPartition[ref]
			if position == nil {
				position = &fetchPosition{partitionRef: ref, told: [3]int64{-1, -1, -1}}
				s.byPartition[ref], s.positions = position, append(s.positions, position)
				s.bytes += positionBytes + len(topic.Topic)
			}
			position.offset, position.maxBytes = p.FetchOffset, p.PartitionMaxBytes
			position.leaderEpoch, position.lastEpoch = p.CurrentLeaderEpoch, p.LastFetchedEpoch
		}
	}
	if len(request.ForgottenTopics) == 0 || !s.incremental {
		return
	}
	for _, topic := range request.ForgottenTopics {
		for _, partition := range topic.Partitions {
			delete(s.byPartition, partitionRef{topicRef{topic.Topic, topic.TopicID}, partition})
		}
	}
	s.positions = slices.DeleteFunc(s.positions, func(p *fetchPosition) bool {
		forgotten := s.byPartition[p.partitionRef] == nil
		if forgotten {
			s.bytes -= positionBytes + len(p.topic.name)
		}
		return forgotten
	})
}

// report says whether a result belongs in the reply, which in a session carries only news.
func (s *fetchSession) report(position *fetchPosition, result *kmsg.FetchResponseTopicPartition) bool {
	before := position.told
	position.told = [3]int64{result.LogStartOffset, result.LastStableOffset, result.HighWatermark}
	position.served = len(result.RecordBatches) > 0
	return !s.incremental || position.served || position.told != before ||
		result.ErrorCode != 0 || result.DivergingEpoch.Epoch >= 0 || result.PreferredReadReplica >= 0
}

// rotate moves the partitions just served to the back, so that none is starved.
func (s *fetchSession) rotate() {
	if s.id == 0 {
		return
	}
	var served []*fetchPosition
	s.positions = slices.DeleteFunc(s.positions, func(p *fetchPosition) bool {
		if p.served {
			served = append(served, p)
		}
		return p.served
	})
	s.positions = append(s.positions, served...)
}
