package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/troupe-broker/troupe/internal/testbed"
	"github.com/troupe-broker/troupe/tests/rig"
	"github.com/troupe-broker/troupe/tests/wire"
)

const franzPackage = "github.com/twmb/franz-go/pkg/kgo"

func TestFranzGoIntegrationSuite(t *testing.T) {
	t.Parallel()
	suite := filepath.Join(t.TempDir(), "kgo.test")
	_, err := testbed.Output(testbed.Command(t.Context(), "go", "test", "-c", "-vet=off", "-o", suite, franzPackage))
	wire.Check(t, err)
	tests := franzTestsThatUseABroker(t)

	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " nodes"), func(t *testing.T) {
			t.Parallel()
			cluster := rig.Start(t, bed, testbed.Config{Broker: broker, Nodes: nodes})
			// Most of its tests only wait, so many can run at once.
			cmd := testbed.Command(t.Context(), suite, "-test.v", "-test.timeout=9m", "-test.parallel=16", "-test.run=^("+strings.Join(tests, "|")+")$")
			cmd.Env = append(cmd.Environ(), "KGO_SEEDS="+strings.Join(cluster.Addrs(), ","), fmt.Sprint("KGO_TEST_RF=", nodes),
				"KGO_TEST_RECORDS=10000", "KGO_LOG_LEVEL=none")
			report, err := testbed.Output(cmd)
			wire.Check(t, err)

			// The suite skips what a broker does not advertise.
			for _, test := range []string{"TestGroupETL", "TestTxnEtl"} {
				for _, variant := range []string{"range", "cooperative-sticky/static", "range/848", "sticky/848/static"} {
					if !strings.Contains(string(report), "--- PASS: "+test+"/"+variant+" ") {
						t.Errorf("%s/%s did not run", test, variant)
					}
				}
			}
		})
	}
}

// franzTestsThatUseABroker leaves out the files of unit tests, which say nothing
// about Troupe and dial addresses of their own choosing.
func franzTestsThatUseABroker(t *testing.T) (tests []string) {
	t.Helper()
	dir, err := testbed.Output(testbed.Command(t.Context(), "go", "list", "-f", "{{.Dir}}", franzPackage))
	wire.Check(t, err)
	declaration := regexp.MustCompile(`(?m)^func (Test\w+)\(`)
	for _, file := range []string{"client", "consumer", "group", "produce_request", "txn"} {
		source, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(dir)), file+"_test.go"))
		wire.Check(t, err)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			tests = append(tests, string(match[1]))
		}
	}
	return tests
}
