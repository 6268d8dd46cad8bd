package interop

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/troupe-broker/troupe"
	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/security"
	"github.com/troupe-broker/troupe/tests/wire"
)

func wantPart(t *testing.T, text any, part string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(text), part) {
		t.Errorf("%q is missing from: %v", part, text)
	}
}

func TestSecuredNode(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute) // Seven JVMs run in turn.
	defer cancel()
	authority := security.NewAuthority(t)
	node, err := troupe.Start(ctx, troupe.Config{DataDir: t.TempDir(), Administrator: troupe.Administrator{Password: "right"}, Settings: map[string]string{
		"listeners": "SASL_SSL://127.0.0.1:0,SSL://127.0.0.1:0", "ssl.client.auth": "required", "super.users": "User:CN=operator",
		"ssl.keystore.location": authority.Issue(t, "node").BothFile, "ssl.truststore.location": authority.CertFile,
	}})
	wire.Check(t, err)
	defer func() { wire.Check(t, node.Close()) }()
	mutual, operator := fmt.Sprint("127.0.0.1:", node.Actors().Endpoints[1].Port), authority.Issue(t, "operator")
	classPath, err := testbed.KafkaClassPath(ctx)
	wire.Check(t, err)

	// Kafka's tools log in with a certificate, and make the user that the rest log in as.
	properties := security.WriteFile(t, "security.protocol=SSL\nssl.keystore.type=PEM\nssl.truststore.type=PEM\n"+
		"ssl.keystore.location="+operator.BothFile+"\nssl.truststore.location="+authority.CertFile)
	tool := func(class, args string) string {
		t.Helper()
		output, err := testbed.Output(classPath.Command(ctx, class, append(strings.Fields(args), "--bootstrap-server", mutual, "--command-config", properties)...))
		wire.Check(t, err)
		return string(output)
	}
	const configs, acls = "org.apache.kafka.tools.ConfigCommand", "org.apache.kafka.tools.AclCommand"
	tool(configs, "--alter --user ann --add-config SCRAM-SHA-256=[iterations=8192,password=right],SCRAM-SHA-512=[password=right]")
	tool(configs, "--alter --user ann --add-config producer_byte_rate=1000000")
	described := tool(configs, "--describe --user ann")
	wantPart(t, described, "SCRAM-SHA-256=iterations=8192")
	wantPart(t, described, "producer_byte_rate=1000000")
	tool(acls, "--add --allow-principal User:ann --producer --topic shop. --resource-pattern-type prefixed")
	wantPart(t, tool(acls, "--list --topic shop.orders --resource-pattern-type match"), "principal=User:ann, host=*, operation=WRITE, permissionType=ALLOW")

	var want []string
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		want = append(want, mechanism+" in", mechanism+" SaslAuthenticationException")
		login := []string{"-X", "security.protocol=SASL_SSL", "-X", "ssl.ca.location=" + authority.CertFile, "-X", "sasl.mechanism=" + mechanism, "-X", "sasl.username=ann", "-P"}
		orders := target{addr: node.Addr(), topic: "shop.orders"}
		_, err := kcat(ctx, orders, []string{"value"}, slices.Concat(login, []string{"-X", "sasl.password=right"})...)
		wire.Check(t, err)
		_, err = kcat(ctx, orders, []string{"value"}, slices.Concat(login, []string{"-X", "sasl.password=wrong", "-X", "message.timeout.ms=20000"})...)
		wantPart(t, err, "wrong user name or password")
	}
	_, err = kcat(ctx, target{addr: mutual, topic: "shop.orders"}, nil, "-C", "-c", "3", "-X", "security.protocol=SSL", "-X", "ssl.ca.location="+authority.CertFile,
		"-X", "ssl.certificate.location="+operator.CertFile, "-X", "ssl.key.location="+operator.KeyFile)
	wire.Check(t, err)
	got, err := filter(classPath.Command(ctx, "testdata/Logins.java", node.Addr(), authority.CertFile, "ann", "right", "wrong"), nil)
	wire.Check(t, err)
	wire.Expect(t, "Java's logins", got, want)

	tool(acls, "--remove --force --topic shop. --resource-pattern-type prefixed")
	wire.Expect(t, "ACLs left", len(node.Actors().Image().ACLs.All()), 0)
}
