import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Limits the topics whose names start with "managed-N-" as a hosted cluster does, with messages of up to N bytes. */
public class ManagedPolicy implements CreateTopicPolicy {
    private static final Pattern MANAGED = Pattern.compile("managed-(\\d+)-.*");

    @Override
    public void validate(RequestMetadata request) {
        Matcher name = MANAGED.matcher(request.topic());
        if (!name.matches()) {
            return;
        }
        Map<String, String> configs = request.configs();
        if (Long.parseLong(configs.getOrDefault("max.message.bytes", "0")) > Long.parseLong(name.group(1))) {
            throw new PolicyViolationException("max.message.bytes is over this cluster's limit");
        }
        if (configs.containsKey("unclean.leader.election.enable")) {
            throw new PolicyViolationException("unclean.leader.election.enable is not editable");
        }
    }

    @Override
    public void configure(Map<String, ?> configs) {}

    @Override
    public void close() {}
}
