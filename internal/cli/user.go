package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/feed"
	"github.com/troupe-broker/troupe/internal/manage"
)

func userCommand() *cobra.Command {
	return parent("user", "Manage the users who log in with passwords", userListCommand(), userSetCommand(), userDeleteCommand())
}

type userRow struct {
	User       string       `json:"user"`
	Mechanisms list[string] `json:"mechanisms"`
}

func userListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List users", Example: "  troupe user list --user admin", Args: cobra.NoArgs}
	return adminCommand(cmd, func(s *session, _ []string) error {
		users, err := s.admin.DescribeUserSCRAMs(s.ctx)
		if err != nil {
			return fmt.Errorf("cannot list users: %w", err)
		}
		var rows []userRow
		for _, user := range users.Sorted() {
			row := userRow{User: user.User}
			for _, credential := range user.CredInfos {
				row.Mechanisms = append(row.Mechanisms, credential.Mechanism.String())
			}
			rows = append(rows, row)
		}
		return s.show(rows)
	})
}

func userSetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "set NAME",
		Aliases: []string{"create"},
		Short:   "Create a user, or change a password",
		Long: "Create a user, or change a password. The new password is read from standard input, or asked for\n" +
			"at a terminal, and is salted and hashed before it is sent. A new user may do nothing: see `troupe acl`.",
		Example: "  troupe user set alice < alice.password",
		Args:    cobra.ExactArgs(1),
	}
	return adminCommand(cmd, func(s *session, args []string) error {
		password, err := s.newPassword()
		if err != nil {
			return err
		}
		row := userRow{User: args[0]}
		for _, hash := range auth.Hashes() {
			row.Mechanisms = append(row.Mechanisms, hash.String())
		}
		if err := manage.SetPassword(s.ctx, s.admin, row.User, password); err != nil {
			return fmt.Errorf("cannot set the password of %q: %w", row.User, err)
		}
		return s.report(row, "Set the password of %s.", row.User)
	})
}

func (s *session) newPassword() (string, error) {
	const maxBytes = 4096
	read := func() ([]byte, error) {
		return io.ReadAll(io.LimitReader(feed.Interruptible(s.ctx, s.cmd.InOrStdin()), maxBytes+1))
	}
	if isTerminal(s.cmd.InOrStdin()) {
		read = s.askPassword
	}
	data, err := read()
	password := trimSecret(data)
	if err == nil && (password == "" || len(data) > maxBytes) {
		err = usageErrorf("the new password, on standard input, must be 1 to %d bytes", maxBytes)
	}
	return password, err
}

func (s *session) askPassword() ([]byte, error) {
	var answers [2][]byte
	for i, question := range []string{"New password: ", "Once more: "} {
		_, _ = fmt.Fprint(s.cmd.ErrOrStderr(), question)
		answer, err := term.ReadPassword(int(s.cmd.InOrStdin().(*os.File).Fd()))
		if s.note(""); err != nil {
			return nil, err
		}
		answers[i] = answer
	}
	if string(answers[0]) != string(answers[1]) {
		return nil, errors.New("the passwords differ; nothing was changed")
	}
	return answers[0], s.ctx.Err()
}

func userDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a user and end its connections; its ACLs stay",
		Example: "  troupe user delete alice --yes",
		Args:    cobra.ExactArgs(1),
	}
	return destructiveCommand(cmd, func(s *session, args []string) error {
		row := userRow{User: args[0]}
		user, err := manage.User(s.ctx, s.admin, row.User)
		if err != nil {
			return fmt.Errorf("cannot delete user %q: %w", row.User, err)
		} else if err := s.confirm("Delete user %s?", row.User); err != nil {
			return err
		}
		if err := manage.DeleteUser(s.ctx, s.admin, user); err != nil {
			return fmt.Errorf("cannot delete user %q: %w", row.User, err)
		}
		return s.report(row, "Deleted user %s.", row.User)
	})
}
