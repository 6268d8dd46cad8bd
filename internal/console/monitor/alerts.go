package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Alert is something wrong. Name and Subject identify it for as long as it lasts.
type Alert struct {
	Name string `json:"name"`
	// Subject is a node's id, a group's name, or empty for the whole cluster.
	Subject string    `json:"subject,omitempty"`
	Summary string    `json:"summary"`
	Since   time.Time `json:"since"`
	// Firing is set once two samples in a row have shown it, so that a leader
	// election or a quick restart wakes nobody.
	Firing bool `json:"firing"`
}

const noController = "no_controller"

type alertID struct{ name, subject string }

func (a Alert) id() alertID { return alertID{a.Name, a.Subject} }

// Firing lists the alerts that have lasted.
func (s *Sample) Firing() []Alert {
	return slices.DeleteFunc(slices.Clone(s.Alerts), func(a Alert) bool { return !a.Firing })
}

// troubles lists what is wrong at this moment, the gravest first.
func (m *Monitor) troubles(s *Sample) (found []Alert) {
	add := func(name, subject, format string, args ...any) {
		found = append(found, Alert{Name: name, Subject: subject, Summary: fmt.Sprintf(format, args...)})
	}
	health := CheckHealth(m.node)
	if !health.HasController {
		add(noController, strconv.Itoa(int(m.node.ID)), "Node %d cannot reach a majority of the controller's voters.", m.node.ID)
	}
	if health.Offline > 0 {
		add("offline", "", "%s no leader.", counted(health.Offline, "partition has", "partitions have"))
	}
	for _, id := range health.Down {
		add("node_down", strconv.Itoa(int(id)), "Node %d is down.", id)
	}
	if health.UnderReplicated > 0 {
		add("under_replicated", "", "%s under-replicated.", counted(health.UnderReplicated, "partition is", "partitions are"))
	}
	for _, b := range m.node.Image().SortedBrokers() {
		if n := s.Nodes[b.ID]; n != nil && m.config.DiskPercent > 0 && 100*n.DiskUsed() >= float64(m.config.DiskPercent) {
			add("disk", strconv.Itoa(int(b.ID)), "The disk of node %d is %.0f%% full, with %s free.", b.ID, 100*n.DiskUsed(), humanize.IBytes(uint64(n.DiskFree)))
		}
	}
	others := len(found)
	for name, g := range s.Groups {
		if m.config.Lag > 0 && g.Lag >= m.config.Lag {
			add("lag", name, "Group %q is %s behind.", name, counted(int(g.Lag), "record", "records"))
		}
	}
	slices.SortFunc(found[others:], func(a, b Alert) int { return cmp.Compare(a.Subject, b.Subject) })
	return found
}

func carryOver(before, now []Alert, at time.Time) []Alert {
	began := make(map[alertID]time.Time, len(before))
	for _, a := range before {
		began[a.id()] = a.Since
	}
	for i := range now {
		if now[i].Since, now[i].Firing = began[now[i].id()]; !now[i].Firing {
			now[i].Since = at
		}
	}
	return now
}

func counted(n int, one, many string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(n, one, many)
}
