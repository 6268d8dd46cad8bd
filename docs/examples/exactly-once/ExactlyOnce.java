import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * The job of main.go, for kafka-clients 4.
 *
 * <pre>
 * java -Dfile.encoding=UTF-8 -classpath "$KAFKA_HOME/libs/*" ExactlyOnce.java 127.0.0.1:9092
 * </pre>
 */
public class ExactlyOnce {
    private static final String JOB = "ods-to-dwd";
    private static final String INPUT = "ods_user";
    private static final String OUTPUT = "dwd_user";

    public static void main(String[] args) {
        var brokers = args.length > 0 ? args[0] : "127.0.0.1:9092";
        // Under its instance id and its transactional id a restarted job takes over at
        // once: it gets the partitions of its predecessor, and aborts what that left open.
        Map<String, Object> reading = Map.of(
                "bootstrap.servers", brokers,
                "group.id", JOB,
                "group.instance.id", JOB,
                "isolation.level", "read_committed",
                "auto.offset.reset", "earliest",
                "enable.auto.commit", false);
        Map<String, Object> writing = Map.of("bootstrap.servers", brokers, "transactional.id", JOB);

        try (var consumer = new KafkaConsumer<>(reading, new StringDeserializer(), new StringDeserializer());
                var producer = new KafkaProducer<>(writing, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            consumer.subscribe(List.of(INPUT));
            while (true) {
                var records = consumer.poll(Duration.ofSeconds(1));
                if (!records.isEmpty()) {
                    transact(consumer, producer, records);
                }
            }
        }
    }

    /** Makes the records' output and offsets visible together, or neither. */
    private static void transact(
            KafkaConsumer<String, String> consumer, KafkaProducer<String, String> producer, ConsumerRecords<String, String> records) {
        producer.beginTransaction();
        try {
            for (var record : records) {
                producer.send(new ProducerRecord<>(OUTPUT, record.key(), translate(record.value())));
            }
            producer.sendOffsetsToTransaction(records.nextOffsets(), consumer.groupMetadata());
        } catch (RuntimeException failure) {
            producer.abortTransaction();
            throw failure;
        }
        producer.commitTransaction();
    }

    private static String translate(String line) {
        var fields = line.split(",", -1);
        if (fields.length != 3) {
            throw new IllegalArgumentException(line + " is not NAME,SEX,BIRTHDAY");
        }
        fields[1] = switch (fields[1].strip()) {
            case "1" -> "男";
            case "0" -> "女";
            default -> throw new IllegalArgumentException("the sex in " + line + " is neither 1 nor 0");
        };
        return String.join(",", fields);
    }
}
