import java.util.Map;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;

/** Logins ADDRESS AUTHORITY USER PASSWORD... tries each password by each mechanism, over TLS. */
public class Logins {
    public static void main(String[] args) throws Exception {
        for (String mechanism : new String[] {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}) {
            String module = "org.apache.kafka.common.security."
                + (mechanism.equals("PLAIN") ? "plain.PlainLoginModule" : "scram.ScramLoginModule");
            for (int i = 3; i < args.length; i++) {
                try (Admin admin = Admin.create(Map.<String, Object>of(
                        "bootstrap.servers", args[0], "security.protocol", "SASL_SSL", "sasl.mechanism", mechanism,
                        "ssl.truststore.type", "PEM", "ssl.truststore.location", args[1],
                        "sasl.jaas.config", module + " required username=\"" + args[2] + "\" password=\"" + args[i] + "\";"))) {
                    admin.listTopics().names().get();
                    System.out.println(mechanism + " in");
                } catch (ExecutionException e) {
                    System.out.println(mechanism + " " + e.getCause().getClass().getSimpleName());
                }
            }
        }
    }
}
