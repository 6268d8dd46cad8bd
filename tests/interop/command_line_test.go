package interop

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/wire"
)

func TestTheCommandLineWorksAgainstKafka(t *testing.T) {
	t.Parallel()
	addr, dir := oracle.addr(t), t.TempDir()
	binary, err := bed.TroupeBinary()
	wire.Check(t, err)
	wire.Check(t, os.WriteFile(filepath.Join(dir, "lines"), []byte("a\nb\nc\n"), 0o600))
	run := func(line string) string {
		cmd := testbed.Command(t.Context(), binary, append(strings.Fields(line), "--brokers", addr)...)
		cmd.Dir, cmd.Stdin = dir, strings.NewReader("a password")
		output, _ := cmd.CombinedOutput() // An error is in the output.
		return string(output)
	}

	for _, step := range []struct{ line, want string }{
		{"topic create cli -p 2 -c retention.ms=5000000", `^Created topic cli with 2 partitions and 1 replica`},
		{"produce cli -p 1 lines", `\A\z`},
		{"produce cli-on-demand --transactional-id cli lines", `\A\z`},
		{"topic describe cli", `(?s)retention.ms +5000000.*^1 +1 +1 +1 +- +0 +3 +1:3$`},
		{"topic segments cli", `only Troupe does`},
		{"topic add-partitions cli", `now has 3`},
		{"consume cli --group cli --from-beginning -n 2", `\Aa\nb\n\z`},
		{"group describe cli", `^TOTAL-LAG +1$`},
		{"group describe cli2", `did you mean "cli"`},
		{"consume __consumer_offsets -e", `"group":"cli","partition":1,"topic":"cli","type":"offset"\} \{.*"offset":2\}`},
		{"group reset cli --to start --yes", `Moved 1 offset`},
		{"group delete cli --yes", `^Deleted`},
		{"topic trim cli --before -1 --yes", `^1 +0 +2$`},
		{"consume cli -e", `\Ac\n\z`},
		{"txn describe cli", `^STATE +CompleteCommit$`},
		{"collect --tail lines --topic cli-collected --once", `delivered=3`},
		{"collect --tail lines --topic cli-collected --once", `delivered=0`},
		{"consume cli-collected -e", `\Aa\nb\nc\n\z`},
		{"user set cli", `^Set the password`},
		{"user list", `^cli +SCRAM-SHA-\d+,SCRAM-SHA-\d+$`},
		{"user delete cli --yes", `^Deleted`},
		{"cluster status", `(?s)not Troupe.*^1 +\S+ +- +up +- +yes`},
		{"cluster rebalance --dry-run", `\ATOPIC +PARTITION +FROM +TO\n\z`},
		{"topic delete cli --yes", `^Deleted`},
	} {
		output, want := run(step.line), regexp.MustCompile("(?m)"+step.want)
		// Kafka finishes a commit, or a change to a user, after it has confirmed it.
		reads := strings.HasPrefix(step.line, "txn") || step.line == "user list" || strings.HasSuffix(step.line, " -e")
		for deadline := time.Now().Add(time.Minute); reads && !want.MatchString(output) && time.Now().Before(deadline); {
			output = run(step.line)
		}
		if !want.MatchString(output) {
			t.Fatalf("troupe %s printed\n%s\nwant %s", step.line, output, step.want)
		}
	}
}
