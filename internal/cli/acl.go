package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/manage"
)

const aclSyntax = `USER is a name, a certificate's subject, or * for everyone.
OPERATIONS are some of read, write, create, delete, alter, describe, describe-configs,
alter-configs, cluster-action, idempotent-write and all, with commas between.
A RESOURCE is topic:NAME, group:NAME, transactional-id:NAME or cluster. A name that
ends in * stands for all that begin with the rest.`

func aclCommand() *cobra.Command {
	return parent("acl", "Say who may do what", aclListCommand(),
		aclAddCommand(kmsg.ACLPermissionTypeAllow, "Allow a user some operations"),
		aclAddCommand(kmsg.ACLPermissionTypeDeny, "Deny a user some operations, whatever else allows them"), aclRemoveCommand())
}

type aclRow struct {
	Permission string `json:"permission"`
	User       string `json:"user"`
	Operation  string `json:"operation"`
	Resource   string `json:"resource"`
	Host       string `json:"host"`
}

// aclWord spells one of the protocol's names as the command line does.
func aclWord(name fmt.Stringer) string {
	return strings.ReplaceAll(strings.ToLower(name.String()), "_", "-")
}

func aclRows(acls []auth.ACL) (rows []aclRow) {
	for _, a := range acls {
		resource := aclWord(a.Kind)
		if a.Kind != kmsg.ACLResourceTypeCluster {
			resource += ":" + a.Name
		}
		if a.Type == kmsg.ACLResourcePatternTypePrefixed {
			resource += auth.Wildcard
		}
		rows = append(rows, aclRow{aclWord(a.Permission), auth.UserOf(a.Principal), aclWord(a.Operation), resource, a.Host})
	}
	return rows
}

// aclArguments are USER OPERATIONS RESOURCE..., of which the last may be missing.
type aclArguments struct {
	principal  *string
	operations []kmsg.ACLOperation
	patterns   []auth.Pattern
}

func parseACLArguments(args []string) (parsed aclArguments, err error) {
	for i, arg := range args {
		switch i {
		case 0:
			parsed.principal = new(auth.UserPrincipal(auth.UserOf(arg)))
		case 1:
			for word := range strings.SplitSeq(arg, ",") {
				op, err := kmsg.ParseACLOperation(strings.TrimSpace(word))
				if err != nil || op == kmsg.ACLOperationAny {
					return parsed, usageErrorf("%q is not an operation; see --help", word)
				}
				parsed.operations = append(parsed.operations, op)
			}
		default:
			pattern, err := parsePattern(arg)
			if err != nil {
				return parsed, err
			}
			parsed.patterns = append(parsed.patterns, pattern)
		}
	}
	return parsed, nil
}

func parsePattern(text string) (auth.Pattern, error) {
	if text == "cluster" {
		return auth.Pattern{Kind: kmsg.ACLResourceTypeCluster, Type: kmsg.ACLResourcePatternTypeLiteral, Name: auth.ClusterName}, nil
	}
	word, name, _ := strings.Cut(text, ":")
	for _, kind := range []kmsg.ACLResourceType{kmsg.ACLResourceTypeTopic, kmsg.ACLResourceTypeGroup, kmsg.ACLResourceTypeTransactionalId} {
		if word != aclWord(kind) || name == "" {
			continue
		} else if prefix, ok := strings.CutSuffix(name, auth.Wildcard); ok && prefix != "" {
			return auth.Pattern{Kind: kind, Type: kmsg.ACLResourcePatternTypePrefixed, Name: prefix}, nil
		}
		return auth.Pattern{Kind: kind, Type: kmsg.ACLResourcePatternTypeLiteral, Name: name}, nil
	}
	return auth.Pattern{}, usageErrorf("%q is not topic:NAME, group:NAME, transactional-id:NAME or cluster", text)
}

// acls lists those that the arguments select.
func (s *session) acls(args []string) (acls []auth.ACL, err error) {
	wanted, err := parseACLArguments(args)
	if err != nil {
		return nil, err
	}
	if acls, err = manage.ACLs(s.ctx, s.client, wanted.principal); err != nil {
		return nil, fmt.Errorf("cannot list ACLs: %w", err)
	}
	return slices.DeleteFunc(acls, func(a auth.ACL) bool {
		return wanted.operations != nil && !slices.Contains(wanted.operations, a.Operation) || wanted.patterns != nil && !slices.Contains(wanted.patterns, a.Pattern)
	}), nil
}

func aclListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list [USER]", Aliases: []string{"ls"}, Short: "List ACLs", Example: "  troupe acl list alice", Args: cobra.MaximumNArgs(1)}
	return adminCommand(cmd, func(s *session, args []string) error {
		acls, err := s.acls(args)
		if err != nil {
			return err
		}
		return s.show(aclRows(acls))
	})
}

func aclAddCommand(permission kmsg.ACLPermissionType, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:     aclWord(permission) + " USER OPERATIONS RESOURCE...",
		Short:   short,
		Long:    short + ".\n\n" + aclSyntax,
		Example: "  troupe acl " + aclWord(permission) + " alice read 'topic:shop.*' group:billing",
		Args:    cobra.MinimumNArgs(3),
	}
	host := cmd.Flags().String("from-host", auth.Wildcard, "apply only to clients at this IP `address` or in this CIDR range")
	return adminCommand(cmd, func(s *session, args []string) error {
		asked, err := parseACLArguments(args)
		if err != nil {
			return err
		}
		var acls []auth.ACL
		for _, p := range asked.patterns {
			for _, op := range asked.operations {
				a := auth.ACL{Pattern: p, Principal: *asked.principal, Host: *host, Operation: op, Permission: permission}
				if err := manage.CheckACL(a); err != nil {
					return exitError{err, exitUsage}
				}
				acls = append(acls, a)
			}
		}
		if err := manage.CreateACLs(s.ctx, s.client, acls...); err != nil {
			return fmt.Errorf("cannot create ACLs: %w", err)
		}
		return s.show(aclRows(acls))
	})
}

func aclRemoveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "remove USER [OPERATIONS [RESOURCE...]]",
		Aliases: []string{"delete"},
		Short:   "Remove a user's ACLs",
		Long:    "Remove a user's ACLs, both those that allow and those that deny: all, or those written as given.\n\n" + aclSyntax,
		Example: "  troupe acl remove alice read 'topic:shop.*' --yes",
		Args:    cobra.MinimumNArgs(1),
	}
	return destructiveCommand(cmd, func(s *session, args []string) error {
		acls, err := s.acls(args)
		if err != nil {
			return err
		} else if len(acls) == 0 {
			return exitErrorf(exitNotFound, "no ACL matches; see `troupe acl list`")
		} else if err := s.confirm("Remove %s of %s?", count(len(acls), "ACL"), args[0]); err != nil {
			return err
		}
		if err := manage.DeleteACLs(s.ctx, s.client, acls...); err != nil {
			return fmt.Errorf("cannot remove ACLs: %w", err)
		}
		return s.report(aclRows(acls), "Removed %s.", count(len(acls), "ACL"))
	})
}
