package main

import (
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/troupe-broker/troupe/bench/internal/report"
	"github.com/troupe-broker/troupe/bench/internal/scenario"
	"github.com/troupe-broker/troupe/internal/testbed"
)

func newReportCommand() *cobra.Command {
	var f flags
	command := &cobra.Command{
		Use:   "report --out DIRECTORY RESULTS.json...",
		Short: "Make one table and one report from saved results",
		Long: `Report merges the results that compare has saved, judges the targets again,
prints the table, and writes it with the JSON and the HTML report. Where two
files have the same scenario on the same broker, the later one counts.`,
		Example: "  go run ./bench report --out all one-node/results.json three-nodes/results.json",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, files []string) error {
			results, err := mergeSaved(files)
			if err != nil {
				return err
			}
			results.Targets = scenario.Judge(scenario.All(f.Seed), results)
			if err := os.MkdirAll(f.out, 0o777); err != nil {
				return err
			}
			if err := f.write(results); err != nil {
				return err
			}
			_, err = io.WriteString(command.OutOrStdout(), results.Markdown())
			return err
		},
	}
	// With no default, it cannot write over the results of the latest comparison unasked.
	command.Flags().StringVar(&f.out, "out", "", "write the table, the JSON and the report to this `directory`")
	command.MarkFlagsOneRequired("out")
	addSeedFlag(command, &f.Options)
	return command
}

func mergeSaved(files []string) (*report.Results, error) {
	merged := &report.Results{}
	for _, file := range files {
		saved, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		results, err := report.Parse(saved)
		if err != nil {
			return nil, fmt.Errorf("%s is not the benchmark's results.json: %w", file, err)
		}
		fairness := scenario.Fairness(results) // These sum up the rows, so they are made anew.
		results.Notes = slices.DeleteFunc(results.Notes, func(note string) bool { return slices.Contains(fairness, note) })
		merged.Merge(results)
	}
	// The first two brokers are compared, whichever was measured first.
	for _, broker := range []testbed.Broker{testbed.Kafka, testbed.Troupe} {
		label := scenario.Started(broker).Label
		if i := slices.Index(merged.Brokers, label); i > 0 {
			merged.Brokers = slices.Insert(slices.Delete(merged.Brokers, i, i+1), 0, label)
		}
	}
	merged.Notes = append(merged.Notes, scenario.Fairness(merged)...)
	return merged, nil
}
