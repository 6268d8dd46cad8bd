package frontend

import (
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions"
	"github.com/troupe-broker/troupe/partitions/controller"
)

func (c *call) metadata(request *kmsg.MetadataRequest) kmsg.Response {
	response := request.ResponseKind().(*kmsg.MetadataResponse)
	refs := askedTopics(request)
	var failures map[string]error
	if c.node.Settings.AutoCreateTopics && (request.Version < 4 || request.AllowAutoTopicCreation) {
		failures = c.autoCreateAllowed(refs)
	}

	image := c.node.Image()
	response.ClusterID, response.ControllerID, response.Brokers = &image.ClusterID, c.controllerID(image), c.liveBrokers(image)
	if request.IncludeClusterAuthorizedOperations {
		response.AuthorizedOperations = c.allowedOnCluster()
	}
	if request.Topics == nil || request.Version == 0 && len(request.Topics) == 0 {
		for _, t := range image.SortedTopics() {
			if !c.hides(onTopic, t.Name) {
				refs = append(refs, topicRef{name: t.Name})
			}
		}
	}
	for _, ref := range refs {
		described := kmsg.NewMetadataResponseTopic()
		if err := c.checkTopic(image, ref); err != nil {
			if described.TopicID, described.ErrorCode = ref.id, fault.Code(err); ref.id == (controller.TopicID{}) {
				described.Topic = &ref.name
			}
		} else if t, err := ref.find(image); err == nil {
			described.Topic, described.TopicID, described.IsInternal = &t.Name, t.ID, controller.IsInternal(t.Name)
			described.Partitions = describePartitions(image, t, request.Version)
		} else if errors.Is(err, kerr.UnknownTopicID) {
			described.TopicID, described.ErrorCode = ref.id, fault.Code(err)
		} else {
			described.Topic, described.IsInternal = &ref.name, controller.IsInternal(ref.name)
			described.ErrorCode = fault.Code(errors.Join(controller.CheckTopicName(ref.name), failures[ref.name], err))
		}
		if request.IncludeTopicAuthorizedOperations && described.Topic != nil && described.ErrorCode != kerr.TopicAuthorizationFailed.Code {
			described.AuthorizedOperations = c.allowed(topicOperations, onTopic, *described.Topic)
		}
		response.Topics = append(response.Topics, described)
	}
	return response
}

// askedTopics lists the topics of a request once each.
func askedTopics(request *kmsg.MetadataRequest) (refs []topicRef) {
	for _, asked := range request.Topics {
		ref := topicRef{id: asked.TopicID}
		if asked.Topic != nil && ref.id == (controller.TopicID{}) {
			ref.name = *asked.Topic
		}
		refs = append(refs, ref)
	}
	refs, _ = distinct(refs, func(ref topicRef) topicRef { return ref })
	return refs
}

// autoCreateAllowed is autoCreate for the topics that the client may see and create.
func (c *call) autoCreateAllowed(refs []topicRef) map[string]error {
	if c.unrestricted {
		return c.autoCreate(refs)
	}
	denials, image := make(map[string]error), c.node.Image()
	failures := c.autoCreate(slices.DeleteFunc(slices.Clone(refs), func(ref topicRef) bool {
		if image.Topic(ref.name) != nil || c.hides(onTopic, ref.name) {
			return true
		} else if !c.mayOnCluster(opCreate) {
			denials[ref.name] = c.require(opCreate, onTopic, ref.name)
		}
		return denials[ref.name] != nil
	}))
	maps.Copy(denials, failures)
	return denials
}

// autoCreate makes the topics that do not exist, and returns why it could not.
// It waits, so the client can use them at once and need not ask again.
func (c *call) autoCreate(refs []topicRef) map[string]error {
	var ch changes
	failures, image := make(map[string]error), c.node.Image()
	for _, ref := range refs {
		if image.Topic(ref.name) == nil && controller.CheckTopicName(ref.name) == nil {
			ch.add(controller.Command{CreateTopic: c.defaultTopic(ref.name)}, nil, func(result controller.Result) {
				if !errors.Is(result.Err, kerr.RequestTimedOut) { // Clients retry "unknown topic", but not that.
					failures[ref.name] = result.Err
				}
			})
		}
	}
	if len(ch.commands) > 0 {
		defer c.within(0)()
		c.apply(&ch, false)
	}
	return failures
}

func describePartitions(image *controller.Image, t *controller.Topic, version int16) []kmsg.MetadataResponseTopicPartition {
	described := make([]kmsg.MetadataResponseTopicPartition, len(t.Partitions))
	for i := range t.Partitions {
		p, d := &t.Partitions[i], &described[i]
		*d = kmsg.MetadataResponseTopicPartition{
			Partition: int32(i), Leader: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR, OfflineReplicas: offline(image, p),
		}
		if p.Leader == partitions.NoLeader {
			d.ErrorCode = kerr.LeaderNotAvailable.Code
		} else if version == 0 && len(d.OfflineReplicas) > 0 { // Those clients expect to find every replica among the brokers.
			d.ErrorCode = kerr.ReplicaNotAvailable.Code
			d.Replicas = slices.DeleteFunc(slices.Clone(p.Replicas), func(node int32) bool { return !image.IsLive(node) })
		}
	}
	return described
}

func offline(image *controller.Image, p *controller.Partition) (nodes []int32) {
	for _, node := range p.Replicas {
		if !image.IsLive(node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

func (c *conn) liveBrokers(image *controller.Image) (brokers []kmsg.MetadataResponseBroker) {
	for _, b := range image.SortedBrokers() {
		if found, ok := c.broker(b); ok && !b.Fenced {
			brokers = append(brokers, found)
		}
	}
	return brokers
}

// controllerID is the controller's leader if it is up. Any node takes any
// administrative request, so otherwise this one will do.
func (c *conn) controllerID(image *controller.Image) int32 {
	if id := c.node.ControllerID(); image.IsLive(id) {
		return id
	}
	return c.node.ID
}
