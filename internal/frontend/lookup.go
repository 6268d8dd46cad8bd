package frontend

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/actors"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
	"github.com/troupe-broker/troupe/storage"
)

// topicRef is a topic as a request names it: by name, or in newer versions by id.
type topicRef struct {
	name string
	id   controller.TopicID
}

func (ref topicRef) find(image *controller.Image) (*controller.Topic, error) {
	if ref.name == "" && ref.id != (controller.TopicID{}) {
		if t := image.Topics[ref.id]; t != nil {
			return t, nil
		}
		return nil, kerr.UnknownTopicID
	}
	if t := image.Topic(ref.name); t != nil {
		return t, nil
	}
	return nil, kerr.UnknownTopicOrPartition
}

// replica finds this node's replica of a partition, if the client may use it.
func (c *call) replica(image *controller.Image, ref topicRef, partition int32) (*actors.Replica, error) {
	if err := c.checkTopic(image, ref); err != nil {
		return nil, err
	}
	t, err := ref.find(image)
	if err != nil {
		return nil, err
	} else if t.Partition(partition) == nil {
		return nil, kerr.UnknownTopicOrPartition
	}
	if r := c.node.Replica(controller.PartitionID{Topic: t.ID, Partition: partition}); r != nil {
		return r, nil
	}
	return nil, kerr.NotLeaderForPartition
}

// leader finds a partition that this node leads, in the epoch that the client expects.
func (c *call) leader(topic string, partition, epoch int32) (*actors.Replica, partitions.View, error) {
	r, view, err := c.anyReplica(topic, partition, epoch)
	if err == nil && !view.Leading {
		err = kerr.NotLeaderForPartition
	}
	return r, view, err
}

func (c *call) anyReplica(topic string, partition, epoch int32) (*actors.Replica, partitions.View, error) {
	r, err := c.replica(c.node.Image(), topicRef{name: topic}, partition)
	if err != nil {
		return nil, partitions.View{}, err
	}
	view := r.CurrentView(c.ctx)
	return r, view, view.CheckEpoch(epoch)
}

// readFailure translates an error from a log.
func readFailure(r *actors.Replica, err error) error {
	if damage, ok := errors.AsType[*storage.DamageError](err); ok {
		r.ReportDamage(damage)
	}
	switch {
	case err == nil:
		return nil
	case errors.Is(err, storage.ErrTrimmed):
		return kerr.OffsetOutOfRange
	}
	return kerr.KafkaStorageError
}

// broker is a node as this connection's client can reach it.
func (c *conn) broker(b *controller.Broker) (found kmsg.MetadataResponseBroker, ok bool) {
	if b == nil {
		return found, false
	}
	if found.NodeID = b.ID; b.Rack != "" {
		found.Rack = &b.Rack
	}
	at := slices.IndexFunc(b.Endpoints, func(e controller.Endpoint) bool { return e.Listener == c.listener || c.listener == InProcess })
	switch {
	case c.listener == InProcess && b.ID == c.node.ID:
		found.Host, found.Port = InProcessHost, InProcessPort
	case at >= 0:
		found.Host, found.Port = b.Endpoints[at].Host, b.Endpoints[at].Port
	default:
		return found, false
	}
	return found, true
}

// redirect names the leader that a client should try after err, if err is about
// leadership and another is known. It saves the client a round of Metadata.
func (c *conn) redirect(err error, ref topicRef, partition int32) (leader kmsg.MetadataResponseBroker, epoch int32, ok bool) {
	if !errors.Is(err, kerr.NotLeaderForPartition) && !errors.Is(err, kerr.FencedLeaderEpoch) {
		return leader, 0, false
	}
	image := c.node.Image()
	t, _ := ref.find(image)
	p := t.Partition(partition)
	if p == nil {
		return leader, 0, false
	}
	leader, ok = c.broker(image.Brokers[p.Leader])
	return leader, p.LeaderEpoch, ok
}
