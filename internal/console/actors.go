package console

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/partitions/controller"
)

type actorsPage struct {
	Nodes                    []*controller.Broker
	Node                     int32
	Count, Mailbox, Restarts int64
	Rows                     []actorRow
	Pager                    pager
}

type actorRow struct {
	actors.ActorStatus
	Depth int
}

func (v *visit) actors() (any, error) {
	if err := v.mayDescribeCluster(); err != nil {
		return nil, err
	}
	p := actorsPage{Nodes: v.node.Actors().Image().SortedBrokers(), Node: v.node.ID()}
	if node, err := strconv.ParseInt(v.Query("node"), 10, 32); err == nil {
		p.Node = int32(node)
	}
	ctx, cancel := context.WithTimeout(v.ctx, reportTimeout)
	defer cancel()
	report, err := v.node.Actors().Report(ctx, p.Node, actors.Question{Actors: true})
	if err != nil {
		v.Warning = "Node " + strconv.Itoa(int(p.Node)) + " did not answer."
		return p, nil
	}
	visible, err := v.visibleReplicas()
	if err != nil {
		return nil, err
	}
	children := make(map[int][]actors.ActorStatus)
	for _, a := range report.Actors {
		p.Count, p.Mailbox, p.Restarts = p.Count+1, p.Mailbox+a.Mailbox, p.Restarts+a.Restarts
		if a.Kind != "replica" || visible(a.Name) {
			children[a.Parent] = append(children[a.Parent], a)
		}
	}
	p.Rows, p.Pager = paged(v, flatten(nil, children, 0, 0))
	return p, nil
}

// visibleReplicas tests a replica's name, TOPIC-PARTITION, against the search box
// and the topics that the visitor may know of.
func (v *visit) visibleReplicas() (func(string) bool, error) {
	wanted := v.wanted()
	if !v.node.Secured() {
		return wanted, nil
	}
	topics, err := v.admin.ListTopicsWithInternal(v.ctx)
	return func(name string) bool { return wanted(name) && topics.Has(topicOf(name)) }, err
}

func topicOf(replica string) string { return replica[:max(0, strings.LastIndexByte(replica, '-'))] }

// flatten lists a tree from the top. Among siblings, those that have failed come
// first, so that trouble is on the first page; then leaves, with users' topics ahead.
func flatten(rows []actorRow, children map[int][]actors.ActorStatus, parent, depth int) []actorRow {
	restarts := func(a actors.ActorStatus) int64 {
		for _, child := range children[a.ID] {
			a.Restarts += child.Restarts
		}
		return a.Restarts
	}
	rank := func(a actors.ActorStatus) int {
		if a.Kind == "replicas" || controller.IsInternal(topicOf(a.Name)) {
			return 1
		}
		return 0
	}
	siblings := children[parent]
	slices.SortStableFunc(siblings, func(a, b actors.ActorStatus) int {
		if a.Kind != b.Kind {
			return rank(a) - rank(b)
		}
		return cmp.Or(cmp.Compare(restarts(b), restarts(a)), rank(a)-rank(b), cmp.Compare(topicOf(a.Name), topicOf(b.Name)))
	})
	for _, a := range siblings {
		rows = flatten(append(rows, actorRow{a, depth}), children, a.ID, depth+1)
	}
	return rows
}
