package interop

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

// A scenario is a conversation about one API. It is played to both brokers, at
// every version of that API, and asserts nothing itself: Kafka is the expectation.
type scenario struct {
	api  kmsg.Key
	name string
	play func(*session)
}

// scenarios gathers the areas, each of which has a file.
func scenarios() []scenario {
	return slices.Concat(clusterScenarios(), topicScenarios(), configScenarios(),
		produceScenarios(), fetchScenarios(), offsetScenarios(),
		groupScenarios(), assignedGroupScenarios(), commitScenarios(), transactionScenarios())
}

func TestSameRepliesAsKafka(t *testing.T) {
	t.Parallel()
	for _, sc := range scenarios() {
		for _, version := range wire.Served()[sc.api].All() {
			name := fmt.Sprintf("%s/v%d/%s", sc.api.Name(), version, sc.name)
			t.Run(name, func(t *testing.T) {
				want, got := sc.playTo(t, oracle, version), sc.playTo(t, subject, version)
				if *printTranscript {
					t.Logf("Kafka answered:\n%s", want)
				}
				if broker == testbed.Troupe {
					dropIntendedDifferences(name, want, got)
				}
				if diff := want.diff(got); diff != "" {
					t.Errorf("replies differ:\n%s", diff)
				}
			})
		}
	}
}

func (sc scenario) playTo(t *testing.T, node sharedNode, version int16) transcript {
	t.Helper()
	addr := node.addr(t)
	s := &session{
		Conn: wire.Dial(t, addr), t: t, addr: addr, api: sc.api, version: version,
		prefix: fmt.Sprintf("%s-v%d-%s-", sc.api.Name(), version, sc.name),
	}
	s.recorder = newRecorder(t, s.prefix)
	sc.play(s)
	s.Close()
	return s.recorder.transcript
}

// A session is one playing of a scenario to one broker. Only what goes through
// ask is compared; the methods of Conn are for setting the scene.
type session struct {
	*wire.Conn
	t        *testing.T
	addr     string
	api      kmsg.Key
	version  int16
	prefix   string
	recorder *recorder
	barriers int
}

// ask sends req, at the session's version if it is of the scenario's API, and
// records the reply under the step's name. If the broker hangs up instead, that
// is what it records, and the reply is empty.
func ask[R kmsg.Response](s *session, step string, req wire.Request[R]) R {
	s.t.Helper()
	if req.Key() == s.api.Int16() {
		req.SetVersion(s.version)
	}
	s.Write(s.Frame(req))
	reply := req.ResponseKind().(R)
	if err := s.Read(reply); errors.Is(err, wire.ErrClosed) {
		s.recorder.recordHangUp(step)
		s.Conn = wire.Dial(s.t, s.addr)
	} else {
		wire.Check(s.t, err)
		s.recorder.record(step, reply)
	}
	return reply
}

// name returns a name that is the same on both brokers and that no other session uses.
func (s *session) name(suffix string) string { return s.prefix + suffix }

func (s *session) topic(suffix string, partitions int32, configs ...string) wire.Topic {
	s.t.Helper()
	topic := s.CreateTopic(s.name(suffix), partitions, configs...)
	s.recorder.nameTopicID(topic.ID, suffix)
	return topic
}

func (s *session) partition(suffix string, configs ...string) wire.Partition {
	s.t.Helper()
	return s.topic(suffix, 1, configs...).Partition(0)
}

// settle waits until the broker knows of every change made so far. Kafka's
// brokers learn of changes after the reply, but in order, so one more topic tells.
func (s *session) settle() {
	s.t.Helper()
	s.barriers++
	s.topic(fmt.Sprint("barrier", s.barriers), 1)
}
