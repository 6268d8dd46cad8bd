"""BROKER NAME: reads topic NAME in group NAME and prints each value, until SIGTERM."""

import signal
import sys
import threading

from kafka import KafkaConsumer
from kafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor

broker, name = sys.argv[1:]
stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())

consumer = KafkaConsumer(
    name,
    bootstrap_servers=broker,
    group_id=name,
    auto_offset_reset="earliest",
    enable_auto_commit=False,
    heartbeat_interval_ms=200,
    partition_assignment_strategy=[RoundRobinPartitionAssignor],
)
while not stopping.is_set():
    if polled := consumer.poll(timeout_ms=200):
        for records in polled.values():
            for record in records:
                print(record.value.decode())
        consumer.commit()
consumer.close()
