import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.serialization.*;

/** A custom partitioner, an interceptor chain and a transactional job, on the 2.4 client. */
public class OldPrograms {
    public static void main(String[] args) {
        Thread.currentThread().setContextClassLoader(OldPrograms.class.getClassLoader());
        try (var producer = producer(args[0], Map.of(
                "partitioner.class", ByName.class,
                "interceptor.classes", List.of(Stamp.class, Count.class)))) {
            producer.send(new ProducerRecord<>("old-in", "joe"));
            producer.send(new ProducerRecord<>("old-in", "dog"));
        }
        copyOnce(args[0]);
    }

    static void copyOnce(String brokers) {
        var input = new TopicPartition("old-in", 1);
        Map<String, Object> reading = Map.of("bootstrap.servers", brokers, "group.id", "old-job",
                "enable.auto.commit", false, "auto.offset.reset", "earliest");
        try (var consumer = new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer());
                var producer = producer(brokers, Map.of("transactional.id", "old-job"))) {
            consumer.assign(List.of(input));
            ConsumerRecords<String, String> records;
            do {
                records = consumer.poll(Duration.ofSeconds(1));
            } while (records.isEmpty());
            var record = records.iterator().next();

            producer.initTransactions();
            producer.beginTransaction();
            producer.send(new ProducerRecord<>("old-out", "aborted"));
            producer.flush();
            producer.abortTransaction();

            producer.beginTransaction();
            producer.send(new ProducerRecord<>("old-out", record.value().toUpperCase(Locale.ROOT)));
            producer.sendOffsetsToTransaction(Map.of(input, new OffsetAndMetadata(record.offset() + 1)), "old-job");
            producer.commitTransaction();
        }
    }

    static KafkaProducer<String, String> producer(String brokers, Map<String, Object> more) {
        var config = new HashMap<>(more);
        config.put("bootstrap.servers", brokers);
        config.put("acks", "all");
        return new KafkaProducer<>(config, new StringSerializer(), new StringSerializer());
    }

    public static class ByName implements Partitioner {
        public int partition(String topic, Object key, byte[] keyBytes, Object value, byte[] valueBytes, Cluster cluster) {
            return value.toString().contains("joe") ? 1 : 0;
        }
        public void configure(Map<String, ?> config) {}
        public void close() {}
    }

    public static class Stamp implements ProducerInterceptor<String, String> {
        public ProducerRecord<String, String> onSend(ProducerRecord<String, String> record) {
            return new ProducerRecord<>(record.topic(), "stamped," + record.value());
        }
        public void onAcknowledgement(RecordMetadata metadata, Exception failure) {}
        public void configure(Map<String, ?> config) {}
        public void close() {}
    }

    public static class Count implements ProducerInterceptor<String, String> {
        int sent, failed;
        public ProducerRecord<String, String> onSend(ProducerRecord<String, String> record) { return record; }
        public void onAcknowledgement(RecordMetadata metadata, Exception failure) {
            if (failure == null) sent++; else failed++;
        }
        public void configure(Map<String, ?> config) {}
        public void close() { System.out.println(sent + " sent, " + failed + " failed"); }
    }
}
