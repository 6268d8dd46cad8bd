package cli

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

type versionResult struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// version is what the Go toolchain stamped: a tag, or else a commit.
func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

func versionCommand() *cobra.Command {
	var p printer
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print this program's version",
		Example: "  troupe version --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			p.out = cmd.OutOrStdout()
			v := versionResult{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
			return p.report(v, "troupe %s %s %s", v.Version, v.Go, v.Platform)
		},
	}
	cmd.Flags().BoolVar(&p.json, "json", false, "print JSON, for scripts")
	return cmd
}
