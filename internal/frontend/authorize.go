package frontend

import (
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/fault"
	"github.com/troupe-broker/troupe/partitions/controller"
)

// Short names for the operations and the kinds of resource.
const (
	opRead            = kmsg.ACLOperationRead
	opWrite           = kmsg.ACLOperationWrite
	opCreate          = kmsg.ACLOperationCreate
	opDelete          = kmsg.ACLOperationDelete
	opAlter           = kmsg.ACLOperationAlter
	opDescribe        = kmsg.ACLOperationDescribe
	opClusterAction   = kmsg.ACLOperationClusterAction
	opDescribeConfigs = kmsg.ACLOperationDescribeConfigs
	opAlterConfigs    = kmsg.ACLOperationAlterConfigs
	opIdempotentWrite = kmsg.ACLOperationIdempotentWrite

	onTopic       = kmsg.ACLResourceTypeTopic
	onGroup       = kmsg.ACLResourceTypeGroup
	onTransaction = kmsg.ACLResourceTypeTransactionalId
	onCluster     = kmsg.ACLResourceTypeCluster
)

// needs is an API's authorization rule. It is enforced where the resources are
// looked up, and a kind of resource that it leaves out is denied.
type needs struct {
	// cluster is all that an API about the whole cluster needs. Without it the
	// handler is not called.
	cluster kmsg.ACLOperation
	// These are needed on each such resource that the request names. Brokers
	// are covered by ACLs on the cluster.
	topic, group, transaction, broker kmsg.ACLOperation
	// instead is an operation on the cluster that does in place of all the above.
	instead kmsg.ACLOperation

	// login is set if every client that has been let in may ask, and nothing if
	// even the others may.
	login, nothing bool
}

// authorize applies as much of the call's rule as takes no look at the request.
// On a node without ACLs, it leaves every later check a single branch.
func (c *call) authorize() error {
	if c.unrestricted = !c.secured || c.identity.Owner; !c.unrestricted {
		c.unrestricted = slices.Contains(c.node.Settings.Access.SuperUsers, c.identity.Principal) ||
			c.identity.Stored && c.identity.User() == c.node.Image().Administrator
	}
	if c.granted = c.unrestricted || c.needs.instead != 0 && c.mayOnCluster(c.needs.instead); c.granted || c.needs.cluster == 0 {
		return nil
	}
	err := c.require(c.needs.cluster, onCluster, auth.ClusterName)
	c.granted = err == nil
	return err
}

var errUserDeleted = errors.New("the client's user has been deleted")

// checkLogin says why the connection must close instead of being served, if it must.
func (c *call) checkLogin() error {
	if !c.admitted && !c.needs.nothing {
		return c.refuseLogin(nil, errors.New("the client did not log in"))
	} else if c.identity.Stored && c.node.Image().Users[c.identity.User()] == nil {
		return errUserDeleted
	}
	return nil
}

func (c *call) may(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) bool {
	if c.unrestricted {
		return true
	}
	decision := c.node.Image().ACLs.Decide(&c.identity, op, kind, name)
	return op != 0 && (decision == auth.Allowed || decision == auth.Unguarded && c.node.Settings.Access.AllowUnguarded)
}

func (c *call) mayOnCluster(op kmsg.ACLOperation) bool { return c.may(op, onCluster, auth.ClusterName) }

// require's error does not name the resource, which the client may know only by its id.
func (c *call) require(op kmsg.ACLOperation, kind kmsg.ACLResourceType, name string) error {
	if c.may(op, kind, name) {
		return nil
	}
	if c.lastDenial.due() {
		c.node.Logger.Info("denied a request", "principal", c.identity.Principal, "client", c.identity.Host,
			"operation", op.String(), "resource", kind.String(), "name", name[:min(len(name), auth.MaxNameBytes)])
	}
	failure := kerr.ClusterAuthorizationFailed
	switch kind {
	case onTopic:
		failure = kerr.TopicAuthorizationFailed
	case onGroup:
		failure = kerr.GroupAuthorizationFailed
	case onTransaction:
		failure = kerr.TransactionalIDAuthorizationFailed
	}
	return fault.New(failure, "Authorization failed: %s is not allowed %s on this %s", c.identity.Principal, op, kind)
}

func (n *needs) on(kind kmsg.ACLResourceType) kmsg.ACLOperation {
	switch kind {
	case onTopic:
		return n.topic
	case onGroup:
		return n.group
	case onTransaction:
		return n.transaction
	default:
		return n.broker
	}
}

// check applies the call's rule to a resource that the request names.
func (c *call) check(kind kmsg.ACLResourceType, name string) error {
	if c.granted {
		return nil
	}
	return c.require(c.needs.on(kind), kind, name)
}

// hides applies the call's rule to a resource that the reply would list.
func (c *call) hides(kind kmsg.ACLResourceType, name string) bool {
	return !c.granted && !c.may(c.needs.on(kind), kind, name)
}

// checkTopic is check for a topic that may be given by its id. A name is denied
// whether or not it exists, so that the reply does not tell.
func (c *call) checkTopic(image *controller.Image, ref topicRef) error {
	if c.granted {
		return nil
	} else if t, err := ref.find(image); err == nil {
		ref.name = t.Name
	} else if errors.Is(err, kerr.UnknownTopicID) {
		return err
	}
	return c.check(onTopic, ref.name)
}

// checkCoordinated is check for the key of a coordinator in an internal topic.
func (c *call) checkCoordinated(topic, key string) error {
	if topic == controller.TransactionsTopic {
		return c.check(onTransaction, key)
	}
	return c.check(onGroup, key)
}

// checkSettings is check for something that has settings.
func (c *call) checkSettings(kind kmsg.ConfigResourceType, name string) error {
	switch kind {
	case kmsg.ConfigResourceTypeTopic:
		return c.check(onTopic, name)
	case kmsg.ConfigResourceTypeGroupConfig:
		return c.check(onGroup, name)
	default:
		return c.check(onCluster, auth.ClusterName)
	}
}

// checkIdempotence lets whoever may write to any topic have a producer id.
func (c *call) checkIdempotence() error {
	const unnamed = "" // It stands for the topics that no ACL names.
	if c.may(opWrite, onTopic, unnamed) || c.node.Image().ACLs.AllowsSome(&c.identity, opWrite, onTopic) {
		return nil
	}
	return c.require(opIdempotentWrite, onCluster, auth.ClusterName)
}

// What can be done to a resource, as a set of bits.
const (
	topicOperations   = 1<<opRead | 1<<opWrite | 1<<opDelete | commonOperations
	clusterOperations = 1<<opClusterAction | 1<<opIdempotentWrite | commonOperations
	commonOperations  = 1<<opCreate | 1<<opAlter | 1<<opDescribe | 1<<opDescribeConfigs | 1<<opAlterConfigs
)

// allowed takes from a set of operations those that the client may not do.
func (c *call) allowed(operations int32, kind kmsg.ACLResourceType, name string) int32 {
	for op := opRead; op <= opIdempotentWrite; op++ {
		if operations&(1<<op) != 0 && !c.may(op, kind, name) {
			operations &^= 1 << op
		}
	}
	return operations
}

func (c *call) allowedOnCluster() int32 {
	if !c.mayOnCluster(opDescribe) {
		return 0
	}
	return c.allowed(clusterOperations, onCluster, auth.ClusterName)
}
