package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
)

// choiceValue is a flag that takes one of a few words.
type choiceValue struct {
	value   *string
	choices []string
}

// choice adds such a flag. The first choice is its default.
func choice(cmd *cobra.Command, value *string, name, usage string, choices ...string) {
	*value = choices[0]
	cmd.Flags().Var(choiceValue{value, choices}, name, usage+": "+strings.Join(choices, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
}

func (c choiceValue) String() string { return *c.value }
func (c choiceValue) Type() string   { return "name" }

func (c choiceValue) Set(word string) error {
	dashed := func(s string) string { return strings.ReplaceAll(s, "_", "-") }
	for _, choice := range c.choices {
		if strings.EqualFold(dashed(word), dashed(choice)) {
			*c.value = choice
			return nil
		}
	}
	return fmt.Errorf("choose from %s", strings.Join(c.choices, ", "))
}

func compressionFlag(cmd *cobra.Command, value *string) {
	choice(cmd, value, "compression", "how to compress batches", "none", "gzip", "snappy", "lz4", "zstd")
}

// parent returns a command that only holds others.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, SuggestionsMinimumDistance: 2}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return cmd.Help()
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return usageErrorf("unknown command %q; did you mean `%s %s`?", args[0], cmd.CommandPath(), near[0])
		}
		return usageErrorf("unknown command %q; see `%s --help`", args[0], cmd.CommandPath())
	}
	cmd.Args = cobra.ArbitraryArgs
	cmd.AddCommand(children...)
	return cmd
}
