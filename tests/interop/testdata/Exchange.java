import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.concurrent.Future;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/**
 * Writes or reads partition 0 of a topic, with the client's default settings.
 * A record is a line, KEY|VALUE|NAME=VALUE,... with NULL for a null.
 *
 * <pre>
 * Exchange BROKER TOPIC write CODEC...   writes standard input once in each codec
 * Exchange BROKER TOPIC read             prints the whole partition
 * </pre>
 */
public class Exchange {
    private static final String NULL = "NULL";

    public static void main(String[] args) throws Exception {
        var broker = args[0];
        var partition = new TopicPartition(args[1], 0);
        if (args[2].equals("read")) {
            read(broker, partition);
            return;
        }
        var lines = new BufferedReader(new InputStreamReader(System.in)).lines().toList();
        for (var codec : List.of(args).subList(3, args.length)) {
            write(broker, partition, codec, lines);
        }
    }

    private static void write(String broker, TopicPartition partition, String codec, List<String> lines) throws Exception {
        Map<String, Object> config = Map.of("bootstrap.servers", broker, "compression.type", codec);
        try (var producer = new KafkaProducer<>(config, new StringSerializer(), new StringSerializer())) {
            var sends = new ArrayList<Future<?>>();
            for (var line : lines) {
                sends.add(producer.send(parse(partition, line)));
            }
            for (var send : sends) {
                send.get();
            }
        }
    }

    private static ProducerRecord<String, String> parse(TopicPartition partition, String line) {
        var fields = line.split("\\|", -1);
        var record = new ProducerRecord<>(partition.topic(), partition.partition(), orNull(fields[0]), orNull(fields[1]));
        for (var header : fields[2].split(",")) {
            var nameAndValue = header.split("=", 2);
            record.headers().add(nameAndValue[0], nameAndValue[1].getBytes(StandardCharsets.UTF_8));
        }
        return record;
    }

    private static String orNull(String field) {
        return field.equals(NULL) ? null : field;
    }

    private static void read(String broker, TopicPartition partition) {
        Map<String, Object> config = Map.of("bootstrap.servers", broker);
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            var assignment = List.of(partition);
            consumer.assign(assignment);
            consumer.seekToBeginning(assignment);
            long end = consumer.endOffsets(assignment).get(partition);
            while (consumer.position(partition) < end) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    var headers = new StringJoiner(",");
                    record.headers().forEach(h -> headers.add(h.key() + "=" + new String(h.value(), StandardCharsets.UTF_8)));
                    System.out.println(String.join("|", orWord(record.key()), orWord(record.value()), headers.toString()));
                }
            }
        }
    }

    private static String orWord(String field) {
        return field == null ? NULL : field;
    }
}
