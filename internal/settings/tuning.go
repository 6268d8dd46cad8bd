package settings

import (
	"slices"
	"strings"
)

// kafkaTuning lists Kafka's broker settings that tune machinery Troupe does not
// have. They are accepted, so that a stock server.properties starts a node. An
// entry that ends in a dot stands for every name that begins with it.
const kafkaTuning = `
	background.threads
	broker.heartbeat.interval.ms
	broker.id.generation.enable
	controlled.shutdown.
	controller.quorum.
	controller.socket.timeout.ms
	delete.records.purgatory.purge.interval.requests
	fetch.purgatory.purge.interval.requests
	group.coordinator.append.linger.ms
	group.coordinator.threads
	group.share.
	group.streams.
	initial.broker.registration.timeout.ms
	inter.broker.listener.name
	inter.broker.protocol.version
	leader.imbalance.per.broker.percentage
	log.cleaner.io.
	log.cleaner.threads
	log.flush.offset.checkpoint.interval.ms
	log.flush.scheduler.interval.ms
	log.flush.start.offset.checkpoint.interval.ms
	log.initial.task.delay.ms
	log.message.downconversion.enable
	log.message.format.version
	metadata.
	num.io.threads
	num.network.threads
	num.recovery.threads.per.data.dir
	num.replica.
	offsets.commit.
	offsets.load.buffer.size
	offsets.topic.compression.codec
	offsets.topic.segment.bytes
	process.roles
	producer.purgatory.purge.interval.requests
	queued.max.requests
	replica.alter.log.dirs.io.max.bytes.per.second
	replica.fetch.
	replica.high.watermark.checkpoint.interval.ms
	replica.selector.class
	replica.socket.
	request.timeout.ms
	reserved.broker.max.id
	sasl.mechanism.controller.protocol
	sasl.mechanism.inter.broker.protocol
	security.inter.broker.protocol
	share.coordinator.
	socket.listen.backlog.size
	socket.receive.buffer.bytes
	socket.send.buffer.bytes
	transaction.abort.timed.out.transaction.cleanup.interval.ms
	transaction.remove.expired.transaction.cleanup.interval.ms
	transaction.state.log.load.buffer.size
	transaction.state.log.segment.bytes
	zookeeper.
`

func isKafkaTuning(name string) bool {
	return slices.ContainsFunc(strings.Fields(kafkaTuning), func(entry string) bool {
		return name == entry || strings.HasSuffix(entry, ".") && strings.HasPrefix(name, entry)
	})
}
