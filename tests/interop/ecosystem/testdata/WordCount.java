import java.util.*;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;

/** Counts the values of "words", through a repartition topic and a state store, exactly once. */
public class WordCount {
    public static void main(String[] args) {
        var builder = new StreamsBuilder();
        builder.<String, String>stream("words")
                .groupBy((key, word) -> word)
                .count()
                .toStream()
                .mapValues(count -> count.toString())
                .to("counts");

        var config = new Properties();
        config.putAll(Map.of(
                "bootstrap.servers", args[0],
                "state.dir", args[1],
                "application.id", "word-count",
                "processing.guarantee", "exactly_once_v2",
                "statestore.cache.max.bytes", 0,
                "default.key.serde", Serdes.StringSerde.class,
                "default.value.serde", Serdes.StringSerde.class));
        var streams = new KafkaStreams(builder.build(), config);
        streams.setUncaughtExceptionHandler(failure -> StreamThreadExceptionResponse.REPLACE_THREAD);
        streams.start();
    }
}
