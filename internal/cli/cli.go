// Package cli is the troupe command.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Run carries out a command line and returns the exit code.
func Run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := parent("troupe", "A Kafka-compatible broker that syncs before it acknowledges")
	root.AddCommand(serveCommand(), storageCommand(), devCommand())
	root.AddCommand(topicCommand(), groupCommand(), txnCommand(), clusterCommand(), produceCommand(), consumeCommand(), collectCommand(), versionCommand())
	root.AddCommand(userCommand(), aclCommand())
	root.Version, root.SilenceUsage, root.SilenceErrors = version(), true, true
	understood := false // Any error before that is in the command line.
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmp.Or(readEnvironment(cmd.Flags()), cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		understood = err == nil
		return err
	}
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	} else if !understood {
		err = usageErrorf("%w; see `%s --help`", err, cmd.CommandPath())
	}
	_, _ = fmt.Fprintln(stderr, "troupe:", visible(strings.ReplaceAll(err.Error(), "\n", "; ")))
	return exitCode(err)
}

// readEnvironment gives each flag that was not set the value of its variable:
// TROUPE_DATA_DIR for --data-dir. A flag such as --password also wins over the
// variable of its --password-file.
func readEnvironment(flags *pflag.FlagSet) (err error) {
	given := make(map[string]bool)
	flags.Visit(func(flag *pflag.Flag) { given[flag.Name], given[flag.Name+"-file"] = true, true })
	flags.VisitAll(func(flag *pflag.Flag) {
		name := "TROUPE_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value, ok := os.LookupEnv(name); ok && !given[flag.Name] {
			if failure := flags.Set(flag.Name, value); failure != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, failure))
			}
		}
	})
	return err
}
