package collector_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/collector"
	"github.com/troupe-broker/troupe/internal/testbed"
)

// victim is what the test binary needs to run as a collector that will be killed.
type victim struct {
	Brokers []string
	Config  collector.Config
}

const victimVariable = "COLLECTOR_TEST_VICTIM"

func TestMain(m *testing.M) {
	var v victim
	if json.NewDecoder(strings.NewReader(os.Getenv(victimVariable))).Decode(&v) != nil {
		os.Exit(m.Run())
	}
	c, err := collector.New(context.Background(), v.Config, collector.Surroundings{ClientOptions: []kgo.Opt{kgo.SeedBrokers(v.Brokers...)}, Logger: slog.Default()})
	if err == nil {
		err = c.Run(context.Background())
	}
	panic(err)
}

func TestKillsLoseAndDoubleNothing(t *testing.T) {
	r := newRig(t, nil)
	r.createTopic(1, "20000") // Many batches to a transaction.
	admin := kadm.NewClient(r.cluster.Client())
	end := func() int64 {
		ends, err := admin.ListEndOffsets(t.Context(), r.config.Topic)
		r.must(err)
		return ends[r.config.Topic][0].Offset
	}
	settings, err := json.Marshal(victim{r.cluster.Addrs(), r.config})
	r.must(err)
	r.log("app.log", 1)
	r.once()
	for round := range 8 {
		r.log("app.log", 5000)
		if round%2 == 1 {
			r.rename("app.log", fmt.Sprint("app.log.", round))
			r.log("app.log", 1000)
		}
		cmd := testbed.Command(t.Context(), os.Args[0])
		cmd.Env, cmd.Stderr = append(os.Environ(), victimVariable+"="+string(settings)), t.Output()
		before := end()
		r.must(cmd.Start())
		for deadline := time.Now().Add(patience); end() < before+2 && time.Now().Before(deadline); { // One may be a marker.
			time.Sleep(time.Millisecond)
		}
		time.Sleep(rand.N(10 * time.Millisecond))
		r.must(cmd.Process.Kill())
		_ = cmd.Wait() // It says that it was killed.
	}
	r.once()
	r.expectLogged()
	t.Logf("%d offsets for %d lines", end(), len(r.written))
}
