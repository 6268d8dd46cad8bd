package ecosystem

import (
	"fmt"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

func TestStreamsCountsExactlyOnceThroughABrokerKill(t *testing.T) {
	t.Parallel()
	s := visit(t, startThree)
	t.Cleanup(func() { wire.Check(t, s.Close()) })
	s.create("words", 3, nil)
	s.create("counts", 3, nil)
	s.daemon(s.classPath(testbed.StreamsClassPath), "testdata/WordCount.java", s.brokers, t.TempDir())

	const rounds = 60
	words := []string{"ash", "birch", "cedar", "elm", "fir", "oak"}
	for round := range rounds {
		switch s.produce("words", words...); round {
		case 0:
			s.consume("counts", len(words)) // It is running.
		case rounds / 2:
			coordinator := s.admin.FindGroupCoordinators(s.ctx, "word-count")["word-count"]
			wire.Check(t, coordinator.Err)
			wire.Check(t, s.Node(coordinator.NodeID).Kill())
		}
	}

	counted := make(map[string]int)
	for _, r := range s.consume("counts", rounds*len(words)) {
		counted[string(r.Key)]++
		wire.Expect(t, "the next count of "+string(r.Key), string(r.Value), fmt.Sprint(counted[string(r.Key)]))
	}
	for _, word := range words {
		wire.Expect(t, "the last count of "+word, counted[word], rounds)
	}
}
