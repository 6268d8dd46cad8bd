import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.errors.WakeupException;
import org.apache.kafka.common.serialization.StringDeserializer;

/**
 * Member BROKER NAME SETTING=VALUE... reads topic NAME in group NAME and prints
 * each value, until SIGTERM.
 */
public class Member {
    public static void main(String[] args) {
        var config = new HashMap<String, Object>(Map.of(
                "bootstrap.servers", args[0], "group.id", args[1], "auto.offset.reset", "earliest", "auto.commit.interval.ms", 200));
        for (var setting : List.of(args).subList(2, args.length)) {
            var nameAndValue = setting.split("=", 2);
            config.put(nameAndValue[0], nameAndValue[1]);
        }
        var closed = new CompletableFuture<Void>();
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            Runtime.getRuntime().addShutdownHook(new Thread(() -> {
                consumer.wakeup();
                closed.join();
            }));
            consumer.subscribe(List.of(args[1]));
            while (true) {
                consumer.poll(Duration.ofMillis(200)).forEach(record -> System.out.println(record.value()));
            }
        } catch (WakeupException stopped) {
            // The consumer has left its group.
        } finally {
            closed.complete(null);
        }
    }
}
