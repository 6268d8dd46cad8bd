package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// offerCompletion lets the shell complete the arguments that cmd's usage line
// calls TOPIC, GROUP or TRANSACTIONAL_ID with the names in the cluster.
func (s *session) offerCompletion(cmd *cobra.Command) {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, prefix string) (names []string, _ cobra.ShellCompDirective) {
		list := s.lister(placeholder(cmd, len(args)))
		if list == nil {
			return nil, cobra.ShellCompDirectiveDefault
		}
		err := errors.Join(readEnvironment(cmd.Flags()), s.run(cmd, func() (err error) {
			names, err = list()
			return err
		}))
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return slices.DeleteFunc(names, func(name string) bool {
			return !strings.HasPrefix(name, prefix) || slices.Contains(args, name) || visible(name) != name
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// placeholder is what the usage line calls the argument with the given index.
func placeholder(cmd *cobra.Command, index int) string {
	words := strings.Fields(cmd.Use)[1:]
	if last := len(words) - 1; index > last {
		if !strings.Contains(cmd.Use, "...") {
			return ""
		}
		index = last
	}
	return strings.Trim(words[index], "[].")
}

func (s *session) lister(placeholder string) func() ([]string, error) {
	switch placeholder {
	case "TOPIC":
		return s.topicNames
	case "GROUP":
		return s.groupNames
	case "TRANSACTIONAL_ID":
		return s.transactionalIDs
	}
	return nil
}
