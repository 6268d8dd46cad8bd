package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// Config describes a cluster.
type Config struct {
	Broker Broker
	// Nodes is the cluster's size; zero means one.
	Nodes int
	// Settings are broker settings under Kafka's names, given to every node.
	Settings map[string]string
	// JVMOptions are for Kafka's nodes. Nil means options that favour a quick
	// start over peak speed; a benchmark passes ProductionJVMOptions.
	JVMOptions []string
	// Env is added to each node's environment, as KEY=VALUE.
	Env []string
}

// A Cluster is a set of broker processes, running or not, and their files.
type Cluster struct {
	Broker Broker
	// Nodes holds the node with id i at index i-1.
	Nodes []*Node

	dir   string
	ports portReservation
}

func newCluster(parent string, config Config) (*Cluster, error) {
	dir, err := os.MkdirTemp(parent, string(config.Broker)+"-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Broker: config.Broker, dir: dir}
	for id := range int32(max(config.Nodes, 1)) {
		if err := c.addNode(id+1, config.Env); err != nil {
			return nil, errors.Join(err, c.Close())
		}
	}
	return c, nil
}

func (c *Cluster) addNode(id int32, env []string) error {
	addr, err := c.ports.reserve()
	if err != nil {
		return err
	}
	clusterAddr, err := c.ports.reserve()
	if err != nil {
		return err
	}
	httpAddr, err := c.ports.reserve()
	if err != nil {
		return err
	}
	stem := filepath.Join(c.dir, fmt.Sprintf("node-%d", id))
	c.Nodes = append(c.Nodes, &Node{
		ID: id, Addr: addr, ClusterAddr: clusterAddr, HTTPAddr: httpAddr,
		DataDir: stem, LogFile: stem + ".log",
		env: env,
	})
	return nil
}

// Addrs returns the address that each node serves clients on.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.Nodes))
	for i, n := range c.Nodes {
		addrs[i] = n.Addr
	}
	return addrs
}

// Node returns the node with the given id, as found in a Metadata reply.
func (c *Cluster) Node(id int32) *Node { return c.Nodes[id-1] }

// Start executes every node that is not running, and does not wait for any.
func (c *Cluster) Start() error {
	for _, n := range c.Nodes {
		if n.Running() {
			continue
		}
		if err := n.Start(); err != nil {
			return err
		}
	}
	return nil
}

// WaitReady waits until every node's Metadata lists all the nodes.
func (c *Cluster) WaitReady(ctx context.Context) error {
	for _, n := range c.Nodes {
		if err := n.WaitReady(ctx, len(c.Nodes)); err != nil {
			return err
		}
	}
	return nil
}

// Close kills the nodes and removes their files. Calling it again does nothing.
func (c *Cluster) Close() error {
	var err error
	for _, n := range c.Nodes {
		err = errors.Join(err, n.Kill())
	}
	return errors.Join(err, c.ports.release(), os.RemoveAll(c.dir))
}
