package main

import (
	"fmt"
	"math"
	"runtime/debug"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/troupe-broker/troupe/bench/internal/scenario"
)

const aboutPatterns = `A SCENARIO is any parts of a name, such as keyed, synced/1-node or
keyed/synced/1-node. "standard" and "all" count as parts too.`

func newCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "bench",
		Short:             "Measure Troupe and Apache Kafka side by side",
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	command.AddCommand(newCompareCommand(), newListCommand(), newReportCommand(), newBaselineCommand())
	return command
}

func newListCommand() *cobra.Command {
	var options scenario.Options
	command := &cobra.Command{
		Use:   "list [SCENARIO]...",
		Short: "Describe the scenarios, with a star on the standard ones",
		Long:  "List describes the scenarios, with a star on the standard ones.\n\n" + aboutPatterns,
		RunE: func(command *cobra.Command, patterns []string) error {
			if len(patterns) == 0 {
				patterns = []string{"all"}
			}
			scenarios, err := scenario.Select(patterns, options)
			if err != nil {
				return err
			}
			table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, s := range scenarios {
				star := " "
				if s.Standard {
					star = "*"
				}
				_, _ = fmt.Fprintf(table, "%s %s\t%s\n", star, s.Name, s.About) // Flush reports it.
			}
			return table.Flush()
		},
	}
	addSeedFlag(command, &options)
	return command
}

func newBaselineCommand() *cobra.Command {
	return &cobra.Command{
		Use:    scenario.BaselineCommand + " KIND DIR DURABILITY",
		Hidden: true,
		Args:   cobra.ExactArgs(3),
		RunE: func(command *cobra.Command, args []string) error {
			// The server gets the runtime's usual settings, not the generator's.
			debug.SetGCPercent(100)
			debug.SetMemoryLimit(math.MaxInt64)
			return scenario.ServeBaseline(command.Context(), args[0], args[1], args[2], func(addr string) {
				_, _ = fmt.Fprintln(command.OutOrStdout(), addr) // Whoever waits for it notices.
			})
		},
	}
}

func addSeedFlag(command *cobra.Command, options *scenario.Options) {
	command.Flags().Uint64Var(&options.Seed, "seed", 1, "draws the shape of the untuned scenarios")
}
