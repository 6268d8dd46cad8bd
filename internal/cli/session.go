package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/troupe-broker/troupe/internal/feed"
)

// session is one run of a command that talks to a cluster.
type session struct {
	printer
	clientFlags
	cmd    *cobra.Command
	ctx    context.Context
	client *kgo.Client
	admin  *kadm.Client
}

// clientCommand gives cmd the client flags, and runs it once a broker has answered.
func clientCommand(cmd *cobra.Command, run func(s *session, args []string) error) *cobra.Command {
	s := new(session)
	s.register(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return s.run(cmd, func() error { return run(s, args) })
	}
	s.offerCompletion(cmd)
	return cmd
}

// adminCommand is a clientCommand whose result can be printed as JSON.
func adminCommand(cmd *cobra.Command, run func(s *session, args []string) error) *cobra.Command {
	asJSON := cmd.Flags().Bool("json", false, "print JSON, for scripts")
	return clientCommand(cmd, func(s *session, args []string) error {
		s.json = *asJSON
		return run(s, args)
	})
}

// destructiveCommand is an adminCommand that calls confirm.
func destructiveCommand(cmd *cobra.Command, run func(s *session, args []string) error) *cobra.Command {
	cmd.Flags().BoolP("yes", "y", false, "do not ask for confirmation")
	return adminCommand(cmd, run)
}

func (s *session) run(cmd *cobra.Command, work func() error) (err error) {
	s.cmd, s.ctx, s.out = cmd, cmd.Context(), cmd.OutOrStdout()
	if s.client, err = s.connect(s.ctx); err != nil {
		return err
	}
	defer s.client.Close()
	s.admin = kadm.NewClient(s.client)
	s.admin.SetTimeoutMillis(int32(s.timeout.Milliseconds()))
	return work()
}

// note tells the user something that is not part of the result.
func (s *session) note(format string, args ...any) {
	_, _ = fmt.Fprintln(s.cmd.ErrOrStderr(), visible(fmt.Sprintf(format, args...)))
}

// confirm fails unless the user gave --yes, or agrees at a terminal.
func (s *session) confirm(format string, args ...any) error {
	if yes, _ := s.cmd.Flags().GetBool("yes"); yes {
		return nil
	}
	question := visible(fmt.Sprintf(format, args...))
	if !isTerminal(s.cmd.InOrStdin()) {
		return usageErrorf("%s Add --yes to confirm", question)
	}
	_, _ = fmt.Fprint(s.cmd.ErrOrStderr(), question, " [y/N] ")
	answer, _ := bufio.NewReader(feed.Interruptible(s.ctx, s.cmd.InOrStdin())).ReadString('\n') // No answer is a no.
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed")
	}
	return nil
}

// await asks until the answer is yes, or ctx ends.
func await(ctx context.Context, done func() (bool, error)) error {
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 500*time.Millisecond) {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
