import java.util.Properties;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.api.FixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** The Kafka Streams contender: exactly once, it counts each key's events in a cached RocksDB store and echoes them. */
public class CountAndEcho implements FixedKeyProcessor<byte[], byte[], byte[]> {
    private static final String STORE = "counts";
    private FixedKeyProcessorContext<byte[], byte[]> context;
    private KeyValueStore<byte[], Long> counts;

    @Override
    public void init(FixedKeyProcessorContext<byte[], byte[]> context) {
        this.context = context;
        counts = context.getStateStore(STORE);
    }

    @Override
    public void process(FixedKeyRecord<byte[], byte[]> record) {
        Long count = counts.get(record.key());
        counts.put(record.key(), count == null ? 1 : count + 1);
        context.forward(record);
    }

    public static void main(String[] arguments) {
        String prefix = System.getenv("AVE_KAFKA_PREFIX");
        Properties settings = new Properties();
        settings.put("bootstrap.servers", System.getenv("AVE_KAFKA_BROKERS"));
        settings.put("application.id", prefix + "streams");
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("state.dir", "state");
        settings.put("producer.compression.type", "lz4");

        StreamsBuilder builder = new StreamsBuilder();
        builder.addStateStore(
            Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore(STORE), Serdes.ByteArray(), Serdes.Long())
                .withCachingEnabled());
        builder.stream(prefix + "control", Consumed.with(Serdes.ByteArray(), Serdes.ByteArray()))
            .processValues(CountAndEcho::new, STORE)
            .to(prefix + "route-decisions", Produced.with(Serdes.ByteArray(), Serdes.ByteArray()));
        new KafkaStreams(builder.build(), settings).start();
    }
}
