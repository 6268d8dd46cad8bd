"""BROKER NAME PROTOCOL: reads topic NAME in group NAME and prints each value, until SIGTERM."""

import signal
import sys
import threading

from confluent_kafka import Consumer, KafkaException

broker, name, protocol = sys.argv[1:]
stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())

config = {
    "bootstrap.servers": broker,
    "group.id": name,
    "group.protocol": protocol,
    "auto.offset.reset": "earliest",
    "enable.auto.commit": False,
}
if protocol == "classic":
    config |= {"partition.assignment.strategy": "cooperative-sticky", "heartbeat.interval.ms": 200}
consumer = Consumer(config)
consumer.subscribe([name])
while not stopping.is_set():
    if (message := consumer.poll(0.2)) is None:
        continue
    if message.error():
        raise KafkaException(message.error())
    print(message.value().decode())
    consumer.commit(message, asynchronous=True)
consumer.close()
