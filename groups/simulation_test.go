package groups

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var simulationSeeds = flag.Uint64("seeds", 60, "how many seeds the simulation runs")

const simulationTick = 100 * time.Millisecond

// simulation runs model clients against a coordinator, over a network that
// loses and delays, and a log that commits late and is compacted.
type simulation struct {
	*harness
	random *rand.Rand
	faulty bool
	// modernShare is the chance that a new client speaks KIP-848.
	modernShare float64
	clients     []*client
	born        int

	// durable is how much of the log is committed.
	durable int
	// offsetClock stamps commits, so that a later owner's offsets are higher.
	offsetClock int64
	// floor is the least offset that each partition may ever show again.
	floor map[int32]int64
	// zombies are commits of dead clients, still on their way.
	zombies         []kmsg.Request
	openTransaction bool
}

func TestSimulation(t *testing.T) {
	for seed := range *simulationSeeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			s := simulate(t, seed)
			if seed%10 == 0 && !cmp.Equal(s.log, simulate(t, seed).log, cmp.AllowUnexported(logEntry{})) {
				t.Error("the same seed wrote another log")
			}
		})
	}
}

func simulate(t *testing.T, seed uint64) *simulation {
	t.Helper()
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), faulty: true, floor: make(map[int32]int64)}
	s.harness = newHarness(t, func(c *Config) {
		c.ConsumerTiming = func(string) Timing { return Timing{time.Second, sessionTimeout} }
		c.InitialRebalanceDelay = func() time.Duration { return time.Duration(seed%2) * time.Second }
	})
	for range 4 {
		s.modernShare = []float64{0, 0.3, 1}[s.random.IntN(3)]
		s.run(time.Minute)
	}
	s.faulty = false
	s.spawn()
	s.run(3 * rebalanceTimeout)
	s.checkSettled()
	return s
}

func (s *simulation) chance(p float64) bool { return s.random.Float64() < p }

func (s *simulation) fault(p float64) bool { return s.faulty && s.chance(p) }

func (s *simulation) run(d time.Duration) {
	for end := s.now.Add(d); s.now.Before(end); s.advance(simulationTick) {
		s.churn()
		for _, i := range s.random.Perm(len(s.clients)) {
			s.clients[i].act()
		}
		s.checkOwners()
		if s.fault(0.004) {
			s.crash()
		} else if !s.fault(0.2) {
			s.commitLog()
		}
	}
}

func (s *simulation) churn() {
	if len(s.clients) < 6 && s.fault(0.015) {
		s.spawn()
	}
	if len(s.clients) > 0 && s.fault(0.012) {
		i := s.random.IntN(len(s.clients))
		s.clients[i].stop(s.chance(0.5))
		s.clients = slices.Delete(s.clients, i, i+1)
	}
	if len(s.zombies) > 0 && s.fault(0.01) {
		s.send(s.zombies[0])
		s.zombies = s.zombies[1:]
	}
	if s.openTransaction && s.chance(0.05) {
		s.endTransaction(1, s.chance(0.7))
		s.openTransaction = false
		s.commitLog()
	}
	if s.fault(0.002) {
		s.changeTopic("t", s.topics["t"].Partitions+1)
	}
}

func (s *simulation) spawn() {
	s.born++
	c := &client{simulation: s}
	instance := fmt.Sprint("instance", s.random.IntN(6))
	if !slices.ContainsFunc(s.clients, func(c *client) bool { return orZero(c.me.instance) == instance }) && s.chance(0.5) {
		c.me.instance = &instance
	}
	if s.chance(s.modernShare) {
		c.me.id = fmt.Sprint("modern", s.born)
		c.protocol = &modernProtocol{client: c, byRegex: s.chance(0.3), assignor: []string{"uniform", "range"}[s.random.IntN(2)]}
	} else {
		c.protocol = &classicProtocol{client: c, cooperative: s.chance(0.5)}
	}
	s.clients = append(s.clients, c)
}

// commitLog makes the log durable, which lets the replies so far go out.
func (s *simulation) commitLog() {
	for _, c := range s.clients {
		if c.ticket != 0 && c.inbox == nil {
			c.inbox = s.replies[c.ticket]
		}
	}
	if s.durable == len(s.log) {
		return
	}
	s.durable = len(s.log)
	s.checkOffsets()
	if s.chance(0.03) {
		s.equal(durableState(s.load(s.compacted())), durableState(s.machine))
	}
}

func (s *simulation) compacted() []logEntry {
	thoroughness := s.random.Float64()
	return compact(s.log, func() bool { return s.chance(thoroughness) })
}

// crash loses the log's uncommitted tail, and every open call with it.
func (s *simulation) crash() {
	s.log = s.log[:s.durable]
	s.log = s.compacted()
	s.durable = len(s.log)
	for _, c := range s.clients {
		if c.ticket != 0 && c.inbox == nil {
			c.inbox = refuse(c.request, kerr.NotCoordinator)
		}
	}
	s.reload()
	s.checkOffsets()
}

func (s *simulation) checkOffsets() {
	g := s.machine.groupOrBlank(testGroup)
	for p := range s.topics["t"].Partitions {
		offset := max(fetchSlot(g.slot("t", p), p, false).Offset, 0)
		if offset < s.floor[p] {
			s.Fatalf("the offset of partition %d fell from %d to %d", p, s.floor[p], offset)
		}
		s.floor[p] = offset
	}
}

// checkOwners returns how many partitions have an owner.
func (s *simulation) checkOwners() int {
	owners := make(map[int32]string)
	for _, c := range s.clients {
		for _, p := range c.owned {
			if other, taken := owners[p]; taken {
				s.Fatalf("%s and %s both own partition %d", other, c.me.id, p)
			}
			owners[p] = c.me.id
		}
	}
	return len(owners)
}

func (s *simulation) checkSettled() {
	want := "classic Stable"
	partitions := int(s.topics["t"].Partitions)
	for _, c := range s.clients {
		if _, modern := c.protocol.(*modernProtocol); modern {
			want = "consumer Stable"
		}
		if extra := len(c.owned) - partitions/len(s.clients); extra != 0 && extra != 1 {
			s.Fatalf("%s owns %d of %d partitions among %d", c.me.id, len(c.owned), partitions, len(s.clients))
		}
	}
	s.equal(s.status(), want)
	s.equal(s.checkOwners(), partitions)
	s.equal(s.machine.groups[testGroup].size(), len(s.clients))
}
