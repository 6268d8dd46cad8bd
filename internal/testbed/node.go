package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	readyPollInterval = 20 * time.Millisecond
	logTailBytes      = 4 << 10
)

var errNotRunning = errors.New("not running")

// A Node is one broker, which keeps its addresses and files across restarts.
// One goroutine at a time may control it.
type Node struct {
	ID int32
	// Addr is where clients connect.
	Addr string
	// ClusterAddr is where the other nodes connect: Troupe's cluster port, or
	// Kafka's controller listener.
	ClusterAddr string
	// HTTPAddr is where a Troupe node serves its probes, metrics and console.
	HTTPAddr string
	// Advertise and ClusterAdvertise, if set before a Troupe cluster starts, are
	// what others are told to dial instead: the addresses of proxies.
	Advertise, ClusterAdvertise string
	// DataDir holds the node's records. A Troupe node's may be pointed
	// elsewhere between runs.
	DataDir string
	// Flags end a Troupe node's command line. They begin as those that make it a
	// member of its cluster, and may be changed between runs.
	Flags []string
	// LogFile collects the output of all the node's runs.
	LogFile string

	env     []string
	command func() *exec.Cmd
	format  func(context.Context) error // Nil if the broker formats its own storage.
	process *process                    // The latest run; nil before the first.
}

// Start executes the broker and returns at once; see WaitReady.
func (n *Node) Start() error {
	if n.Running() {
		return fmt.Errorf("node %d is already running", n.ID)
	}
	log, err := os.OpenFile(n.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	cmd := n.command()
	cmd.Env = append(cmd.Environ(), n.env...)
	cmd.Stdout, cmd.Stderr = log, log
	n.process, err = startProcess(cmd)
	return errors.Join(err, log.Close())
}

// Running reports whether the node has a live process, paused or not.
func (n *Node) Running() bool { return n.process != nil && !n.process.hasExited() }

// PID returns the id of the node's process, or 0 if it is not running.
func (n *Node) PID() int {
	if !n.Running() {
		return 0
	}
	return n.process.cmd.Process.Pid
}

// WaitReady waits until the node's Metadata lists exactly the given number of
// brokers. It fails early, quoting the log, if the process exits.
func (n *Node) WaitReady(ctx context.Context, brokers int) error {
	poll := time.NewTicker(readyPollInterval)
	defer poll.Stop()
	for {
		if !n.Running() {
			return n.failure(errNotRunning)
		}
		err := n.checkBrokerCount(ctx, brokers)
		if err == nil {
			return nil
		}
		select {
		case <-poll.C:
		case <-ctx.Done():
			return n.failure(fmt.Errorf("not ready (%w): %w", err, ctx.Err()))
		}
	}
}

func (n *Node) checkBrokerCount(ctx context.Context, want int) error {
	client, err := kgo.NewClient(kgo.SeedBrokers(n.Addr))
	if err != nil {
		return err
	}
	defer client.Close()
	noTopics := kmsg.NewPtrMetadataRequest()
	noTopics.Topics = []kmsg.MetadataRequestTopic{}
	metadata, err := noTopics.RequestWith(ctx, client.SeedBrokers()[0])
	if err != nil {
		return err
	}
	if len(metadata.Brokers) != want {
		return fmt.Errorf("it lists %d brokers, not %d", len(metadata.Brokers), want)
	}
	return nil
}

// Stop sends SIGTERM and waits for the process to end. It is an error if the
// stop is not clean, or if ctx ends first, in which case the node is killed.
func (n *Node) Stop(ctx context.Context) error {
	if err := n.signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-n.process.exited:
	case <-ctx.Done():
		return errors.Join(n.failure(fmt.Errorf("did not stop: %w", ctx.Err())), n.Kill())
	}
	// The JVM reports the signal even when its shutdown hooks ran to the end.
	const jvmTerminated = 128 + int(syscall.SIGTERM)
	if code := n.process.cmd.ProcessState.ExitCode(); code != 0 && code != jvmTerminated {
		return n.failure(fmt.Errorf("unclean stop: %w", n.process.err))
	}
	return nil
}

// Kill sends SIGKILL, if the node is running, and waits for the process to end.
func (n *Node) Kill() error {
	if !n.Running() {
		return nil
	}
	if err := n.process.cmd.Process.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	<-n.process.exited
	return nil
}

// Pause freezes the process: its sockets stay open and go silent.
func (n *Node) Pause() error { return n.signal(pauseSignal) }

// Resume undoes Pause.
func (n *Node) Resume() error { return n.signal(resumeSignal) }

func (n *Node) signal(s os.Signal) error {
	if !n.Running() {
		return n.failure(errNotRunning)
	}
	return n.process.cmd.Process.Signal(s)
}

// Wipe kills the node and gives it an empty disk, ready for Start.
func (n *Node) Wipe(ctx context.Context) error {
	if err := n.Kill(); err != nil {
		return err
	}
	if err := os.RemoveAll(n.DataDir); err != nil || n.format == nil {
		return err
	}
	return n.format(ctx)
}

// LogTail returns the end of the node's output, for failure reports.
func (n *Node) LogTail() string {
	log, err := os.ReadFile(n.LogFile)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-logTailBytes):])
}

func (n *Node) failure(err error) error {
	return fmt.Errorf("node %d: %w; its log ends:\n%s", n.ID, err, n.LogTail())
}
