package settings

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Node is a broker's settings, other than those that topics and groups inherit.
type Node struct {
	ID      int32
	DataDir string
	Rack    string

	Listeners, AdvertisedListeners      string
	ListenerProtocols                   string
	ControllerListeners                 string
	MaxRequestBytes, MaxFetchBytes      int32
	MaxConnections, MaxConnectionsPerIP int32
	RequestMemoryBytes                  int64
	QueuedRequestBytes                  int64
	FetchSessions                       int32
	IdleTimeout                         time.Duration

	// Clients are the listeners, as the settings above and Access describe them.
	Clients []Listener
	Access  Access

	AutoCreateTopics, DeleteTopics bool
	Partitions                     int32
	ReplicationFactor              int16 // Or -1, like the other optional numbers.

	Voters              int32
	SessionTimeout      time.Duration
	VoterReplaceTimeout time.Duration
	MaxReplicaLag       time.Duration
	RebalanceLeaders    bool
	RebalanceInterval   time.Duration
	LeaderThrottle      int64
	FollowerThrottle    int64

	RetentionInterval, CleanerBackoff time.Duration
	CleanerBufferBytes                int64
	ProducerExpiry, ProducerInterval  time.Duration

	OffsetsPartitions                 int32
	OffsetsFactor                     int16
	OffsetsRetention, OffsetsInterval time.Duration
	OffsetMetadataBytes               int32
	InitialRebalanceMillis            int32
	MinSession, MaxSession            time.Duration
	MaxGroupSize, MaxConsumerGroup    int32
	GroupBounds                       GroupBounds

	TransactionPartitions             int32
	TransactionFactor                 int16
	TransactionMinISR                 int32
	MaxTransaction, TransactionExpiry time.Duration

	// Given holds every setting that was given and has an effect.
	Given Values
	// Unused names those that were given and have none.
	Unused []string
}

func (n *Node) table() []setting {
	return append(n.Access.table(), []setting{
		number(&n.ID, "node.id", 1, 0, "This node's id, unique in its cluster.").from("broker.id"),
		list(n.setDataDir, "log.dirs", "", "The data directory; only one.").from("log.dir"),
		text(&n.Rack, "broker.rack", "The node's rack. Replicas are spread over racks, and a consumer with `client.rack` reads from its own."),

		text(&n.Listeners, "listeners", "`NAME://HOST:PORT,...` to serve clients on. An empty host means loopback."),
		text(&n.AdvertisedListeners, "advertised.listeners", "`NAME://HOST:PORT,...` at which clients reach each listener."),
		text(&n.ListenerProtocols, "listener.security.protocol.map", "`NAME:PROTOCOL,...` for listeners not named after their protocol."),
		text(&n.ControllerListeners, "controller.listener.names", "Listeners to leave out, since Troupe's nodes talk over the cluster port."),
		number(&n.MaxRequestBytes, "socket.request.max.bytes", 100<<20, 1, "Largest request; a larger one closes its connection."),
		number(&n.MaxConnections, "max.connections", 20_000, 1, "Most client connections, unless the limit on open files allows fewer."),
		number(&n.MaxConnectionsPerIP, "max.connections.per.ip", 1<<31-1, 1, "Most connections from one address."),
		number(&n.RequestMemoryBytes, "request.memory.bytes", 256<<20, 5<<20, "Memory for requests and replies under way. When it runs out, large ones wait and stalled connections are closed."),
		number(&n.QueuedRequestBytes, "queued.max.request.bytes", 32<<20, 1<<20, "Memory for produce requests under way. When it is used up, reading from sockets pauses."),
		number(&n.MaxFetchBytes, "fetch.max.bytes", 55<<20, 1024, "Most record bytes in one fetch reply, unless its first batch is larger."),
		number(&n.FetchSessions, "max.incremental.fetch.session.cache.slots", 1000, 0, "Fetch sessions that a node keeps."),
		millis(&n.IdleTimeout, "connections.max.idle.ms", 10*minutes, 1, "A connection that sends nothing for this long is closed."),

		boolean(&n.AutoCreateTopics, "auto.create.topics.enable", true, "Creates a topic when a client asks for one that does not exist."),
		boolean(&n.DeleteTopics, "delete.topic.enable", true, "Allows topics to be deleted."),
		number(&n.Partitions, "num.partitions", 1, 1, "Partitions of a topic that does not say."),
		optional(&n.ReplicationFactor, "default.replication.factor", 1, "Replicas of a topic that does not say. Unset, it is one per node up to three, and rises as nodes join."),

		number(&n.Voters, "controller.voters", 3, 3, "Nodes that vote in the controller, once there are that many: 3, or 5 to survive two failures."),
		millis(&n.SessionTimeout, "broker.session.timeout.ms", 9000, 1000, "Silence after which a node is fenced even though gossip has not given it up."),
		millis(&n.VoterReplaceTimeout, "controller.voter.replace.ms", minutes, 1000, "Silence after which a voter hands its vote to a node that has none."),
		millis(&n.MaxReplicaLag, "replica.lag.time.max.ms", 30_000, 1, "How long a follower may trail before it leaves the in-sync replicas."),
		boolean(&n.RebalanceLeaders, "auto.leader.rebalance.enable", true, "Returns partitions to their preferred leaders."),
		duration(&n.RebalanceInterval, "leader.imbalance.check.interval.seconds", time.Second, 300, 1, "How often to do so."),
		number(&n.LeaderThrottle, "leader.replication.throttled.rate", DefaultThrottle, 1, "Bytes per second that a node sends to replicas being added.").changeable(),
		number(&n.FollowerThrottle, "follower.replication.throttled.rate", forever, 1, "Bytes per second that each leader sends to this node's replicas being added.").changeable(),

		millis(&n.RetentionInterval, "log.retention.check.interval.ms", 5*minutes, 1, "How often retention is applied."),
		millis(&n.CleanerBackoff, "log.cleaner.backoff.ms", 15_000, 1, "How often compaction and the reclaiming of space look for work."),
		number(&n.CleanerBufferBytes, "log.cleaner.dedupe.buffer.size", 128<<20, 1<<10, "Most memory for the keys of one compaction pass."),
		fixed("log.cleaner.enable", "true", "Compaction cannot be turned off."),
		millis(&n.ProducerExpiry, "producer.id.expiration.ms", day, 1, "How long a partition remembers an idle producer."),
		millis(&n.ProducerInterval, "producer.id.expiration.check.interval.ms", 10*minutes, 1, "How often idle producers are looked for."),

		number(&n.OffsetsPartitions, "offsets.topic.num.partitions", 50, 1, "Partitions of `__consumer_offsets`, fixed when it is created."),
		optional(&n.OffsetsFactor, "offsets.topic.replication.factor", 1, "Its replicas. Unset, as for `default.replication.factor`."),
		duration(&n.OffsetsRetention, "offsets.retention.minutes", time.Minute, 7*24*60, 1, "How long the offsets of an empty group are kept."),
		millis(&n.OffsetsInterval, "offsets.retention.check.interval.ms", 10*minutes, 1, "How often expired offsets are looked for."),
		number(&n.OffsetMetadataBytes, "offset.metadata.max.bytes", 4096, 0, "Longest metadata in an offset commit."),
		optional(&n.InitialRebalanceMillis, "group.initial.rebalance.delay.ms", 0, "How long an empty classic group waits for more members. Unset, 0 on a lone node and 3000 in a cluster."),
		millis(&n.MinSession, "group.min.session.timeout.ms", 6000, 1, "Shortest session that a classic member may ask for."),
		millis(&n.MaxSession, "group.max.session.timeout.ms", 30*minutes, 1, "Longest session that a classic member may ask for."),
		number(&n.MaxGroupSize, "group.max.size", 10_000, 1, "Most members of a classic group."),
		number(&n.MaxConsumerGroup, "group.consumer.max.size", 10_000, 1, "Most members of a broker-assigned group."),
		millis(&n.GroupBounds.Min.HeartbeatInterval, "group.consumer.min.heartbeat.interval.ms", 5000, 1, "Shortest `consumer.heartbeat.interval.ms` that a group may be given."),
		millis(&n.GroupBounds.Max.HeartbeatInterval, "group.consumer.max.heartbeat.interval.ms", 15_000, 1, "Longest `consumer.heartbeat.interval.ms` that a group may be given."),
		millis(&n.GroupBounds.Min.SessionTimeout, "group.consumer.min.session.timeout.ms", 45_000, 1, "Shortest `consumer.session.timeout.ms` that a group may be given."),
		millis(&n.GroupBounds.Max.SessionTimeout, "group.consumer.max.session.timeout.ms", minutes, 1, "Longest `consumer.session.timeout.ms` that a group may be given."),

		number(&n.TransactionPartitions, "transaction.state.log.num.partitions", 50, 1, "Partitions of `__transaction_state`, fixed when it is created."),
		optional(&n.TransactionFactor, "transaction.state.log.replication.factor", 1, "Its replicas. Unset, as for `default.replication.factor`."),
		optional(&n.TransactionMinISR, "transaction.state.log.min.isr", 1, "Its `min.insync.replicas`."),
		millis(&n.MaxTransaction, "transaction.max.timeout.ms", 15*minutes, 1, "Longest timeout that a transactional producer may ask for."),
		millis(&n.TransactionExpiry, "transactional.id.expiration.ms", 7*day, 1, "How long an idle transactional id is remembered."),
		fixed("transaction.partition.verification.enable", "true", "The check against hanging transactions cannot be turned off."),
	}...)
}

// DefaultThrottle keeps a cluster's growth from crowding out its clients.
const DefaultThrottle = 100 << 20

func (n *Node) setDataDir(dirs []string) error {
	if len(dirs) > 1 {
		return errors.New("names several directories, and Troupe uses one")
	}
	if n.DataDir = ""; len(dirs) == 1 {
		n.DataDir = dirs[0]
	}
	return nil
}

// ParseNode checks a broker's configuration. An unknown name is an error, since
// ignoring it might change results.
func ParseNode(values Values) (*Node, error) {
	n := &Node{Given: Values{}}
	rows := brokerRows()
	for _, name := range slices.Sorted(maps.Keys(values)) {
		_, row := new(ListenerSecurity).listenerRow(name)
		switch row = cmp.Or(row, find(rows, name)); {
		case row == nil && !isKafkaTuning(name):
			return nil, fmt.Errorf("setting %.100s is unknown to Troupe", name)
		case row == nil || row.set == nil:
			n.Unused = append(n.Unused, name)
		default:
			if err := row.parse(name, values[name]); err != nil {
				return nil, err
			}
			n.Given[name] = values[name]
		}
	}
	if err := fill(n.table(), n.Given, Layers{Static: n.Given}); err != nil {
		return nil, err
	}
	if b := n.GroupBounds; b.Min.HeartbeatInterval > b.Max.HeartbeatInterval || b.Min.SessionTimeout > b.Max.SessionTimeout {
		return nil, errors.New("a group.consumer.min setting is above its group.consumer.max")
	}
	var err error
	n.Clients, err = n.clientListeners()
	return n, err
}

// Inherited returns the given settings that the controller must know of, since
// topics and groups inherit them or they can be changed there.
func (n *Node) Inherited() Values {
	rows, inherited := brokerRows(), maps.Clone(n.Given)
	maps.DeleteFunc(inherited, func(name, _ string) bool {
		row := find(rows, name)
		return row == nil || !row.dynamic
	})
	return inherited
}

// brokerRows has a row for every name that a broker's configuration may hold.
func brokerRows() []setting {
	own := new(Node).table()
	rows := slices.Clone(own)
	for i, row := range slices.Concat(own, new(Topic).table(), new(Group).table()) {
		for _, synonym := range row.inherits {
			alias := row
			alias.name, alias.inherits, alias.dynamic = synonym.name, nil, i >= len(own)
			if synonym.scale != 1 || i < len(own) {
				alias.fallback = ""
			}
			rows = append(rows, alias)
		}
	}
	return rows
}
