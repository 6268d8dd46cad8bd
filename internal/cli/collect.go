package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/troupe-broker/troupe/internal/collector"
)

type collectFlags struct {
	clientFlags
	file  string
	given collector.Config
}

func collectCommand() *cobra.Command {
	var f collectFlags
	cmd := &cobra.Command{
		Use:   "collect",
		Short: "Carry lines from files, sockets and commands into topics",
		Long: `Carry lines from files, sockets and commands into topics.

Files are read from their start, and reach read_committed readers exactly once and
in order, across restarts, outages, truncation and rotation. Sources, interceptors
and routes may be repeated. They apply in the order given, after those of --config.`,
		Example: `  troupe collect --tail '/var/log/app/*.log' --topic logs
  troupe collect --tcp 4444 --route joe=first --route dog=second --topic third
  troupe collect --exec 'journalctl -f' --exclude DEBUG --join-lines '^\s' --add host --topic journal
  troupe collect --config collector.yaml`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags, c := cmd.Flags(), &f.given
	flags.SortFlags = false
	flags.StringVar(&f.file, "config", "", "read sources, interceptors and routes from this YAML `file`")
	source := func(name, usage string, build func(string) collector.Source) {
		flags.Func(name, usage, func(v string) error { c.Sources = append(c.Sources, build(v)); return nil })
	}
	source("tail", "follow the files that match this `glob`", func(v string) collector.Source { return collector.Source{Tail: v} })
	source("tcp", "take lines on this `port` of loopback, or on HOST:PORT", func(v string) collector.Source { return collector.Source{TCP: v} })
	source("exec", "take the output of this shell `command`", func(v string) collector.Source { return collector.Source{Exec: v} })
	flags.BoolFunc("stdin", "take standard input", func(v string) error {
		wanted, err := strconv.ParseBool(v)
		if wanted {
			c.Sources = append(c.Sources, collector.Source{Stdin: true})
		}
		return err
	})
	type step = collector.Interceptor
	interceptor := func(name, usage string, build func(string) step) {
		flags.Func(name, usage, func(v string) error { c.Interceptors = append(c.Interceptors, build(v)); return nil })
	}
	interceptor("include", "keep only the lines that match `REGEXP`", func(v string) step { return step{Include: v} })
	interceptor("exclude", "drop the lines that match `REGEXP`", func(v string) step { return step{Exclude: v} })
	interceptor("join-lines", "join each line that matches `REGEXP` to the one before", func(v string) step { return step{JoinLines: v} })
	interceptor("add", "add the header with this `name`: timestamp, host or source", func(v string) step { return step{Add: v} })
	interceptor("header", "add the header `KEY=VALUE`", func(v string) step { return step{Header: v} })
	flags.Func("route", "send lines that match to a topic, as `REGEXP=TOPIC`; the first match wins", f.addRoute)
	flags.StringVar(&c.Topic, "topic", "", "the `topic` for lines that no route matches")
	flags.StringVar(&c.StateDir, "state-dir", "./troupe-collector", "keep this collector's identity in this `directory`")
	flags.BoolVar(&c.Once, "once", false, "read files to their present ends, instead of following them")
	compressionFlag(cmd, &c.Compression)
	f.register(cmd)
	return cmd
}

// addRoute cuts at the last equals sign, since no topic's name has one.
func (f *collectFlags) addRoute(rule string) error {
	at := strings.LastIndexByte(rule, '=')
	if at < 0 {
		return errors.New("give REGEXP=TOPIC")
	}
	f.given.Routes = append(f.given.Routes, collector.Route{Match: rule[:at], Topic: rule[at+1:]})
	return nil
}

// config lets a flag that was given win over the file, and that over its default.
func (f *collectFlags) config(given func(flag string) bool) (collector.Config, error) {
	if f.file == "" {
		return f.given, nil
	}
	data, err := os.ReadFile(f.file)
	if err != nil {
		return collector.Config{}, err
	}
	c, err := collector.ParseConfig(data)
	if err != nil {
		return c, fmt.Errorf("%s: %w", f.file, err)
	}
	merge := func(flag string, setting *string, value string) {
		if given(flag) || *setting == "" {
			*setting = value
		}
	}
	merge("topic", &c.Topic, f.given.Topic)
	merge("state-dir", &c.StateDir, f.given.StateDir)
	merge("compression", &c.Compression, f.given.Compression)
	if given("once") {
		c.Once = f.given.Once
	}
	c.Sources, c.Interceptors, c.Routes = append(c.Sources, f.given.Sources...), append(c.Interceptors, f.given.Interceptors...), append(c.Routes, f.given.Routes...)
	return c, nil
}

func (f *collectFlags) run(cmd *cobra.Command) error {
	config, err := f.config(cmd.Flags().Changed)
	if err != nil {
		return err
	}
	logger := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), nil))
	around := collector.Surroundings{Logger: logger, Stdin: cmd.InOrStdin(), Stderr: cmd.ErrOrStderr()}
	if around.ClientOptions, err = f.options(); err != nil {
		return err
	}
	c, err := collector.New(cmd.Context(), config, around)
	if err != nil {
		return err
	}
	for _, address := range c.Addrs() {
		logger.Info("listening for lines", "address", address)
	}
	defer collectLessOften()()
	if err = c.Run(cmd.Context()); err == nil {
		logger.Info("stopped", "delivered", c.Delivered())
	}
	return errors.Join(err, c.Close())
}
