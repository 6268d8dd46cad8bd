package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/partitions/controller"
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
		rows = append(rows, aclRow{aclWord(a.Permission), (&auth.Identity{Principal: a.Principal}).User(), aclWord(a.Operation), resource, a.Host})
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
			parsed.principal = new(auth.UserPrincipal((&auth.Identity{Principal: arg}).User()))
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

// checkCanMatch refuses lists and wildcards that would be taken as plain names,
// since a deny that does nothing is a hole.
func checkCanMatch(a auth.ACL) error {
	user := (&auth.Identity{Principal: a.Principal}).User()
	if isSubject := strings.Contains(user, "="); !isSubject && user != auth.Wildcard && strings.ContainsAny(user, ",*") {
		return fmt.Errorf("%q is not one user: give one name, or * alone for everyone", user)
	}
	example := a.Name
	if a.Type == kmsg.ACLResourcePatternTypePrefixed {
		example += "x"
	}
	if a.Kind == kmsg.ACLResourceTypeTopic && example != auth.Wildcard && controller.CheckTopicName(example) != nil {
		return fmt.Errorf("no topic can match %q: give each topic as its own topic:NAME, with * only at the end", a.Name)
	}
	return nil
}

func aclFailure(code int16, message *string) error {
	if message == nil {
		return kerr.ErrorForCode(code)
	}
	return refused(kerr.ErrorForCode(code), *message)
}

// acls lists those that the arguments select.
func (s *session) acls(args []string) (acls []auth.ACL, err error) {
	wanted, err := parseACLArguments(args)
	if err != nil {
		return nil, err
	}
	response, err := (&kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Principal: wanted.principal, Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}).RequestWith(s.ctx, s.client)
	if err == nil {
		err = aclFailure(response.ErrorCode, response.ErrorMessage)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot list ACLs: %w", err)
	}
	for _, r := range response.Resources {
		pattern := auth.Pattern{Kind: r.ResourceType, Type: r.ResourcePatternType, Name: r.ResourceName}
		for _, a := range r.ACLs {
			if (wanted.operations == nil || slices.Contains(wanted.operations, a.Operation)) && (wanted.patterns == nil || slices.Contains(wanted.patterns, pattern)) {
				acls = append(acls, auth.ACL{Pattern: pattern, Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.PermissionType})
			}
		}
	}
	return acls, nil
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
		request := kmsg.NewPtrCreateACLsRequest()
		for _, p := range asked.patterns {
			for _, op := range asked.operations {
				a := auth.ACL{Pattern: p, Principal: *asked.principal, Host: *host, Operation: op, Permission: permission}
				if err := cmp.Or(a.Check(), checkCanMatch(a)); err != nil {
					return exitError{err, exitUsage}
				}
				acls, request.Creations = append(acls, a), append(request.Creations, kmsg.CreateACLsRequestCreation{
					ResourceType: p.Kind, ResourceName: p.Name, ResourcePatternType: p.Type, Principal: a.Principal, Host: a.Host, Operation: op, PermissionType: permission,
				})
			}
		}
		response, err := request.RequestWith(s.ctx, s.client)
		for i := 0; err == nil && i < len(response.Results); i++ {
			err = aclFailure(response.Results[i].ErrorCode, response.Results[i].ErrorMessage)
		}
		if err != nil {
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
		for some := range slices.Chunk(acls, auth.MaxFilters) {
			if err := s.deleteACLs(some); err != nil {
				return fmt.Errorf("cannot remove ACLs: %w", err)
			}
		}
		return s.report(aclRows(acls), "Removed %s.", count(len(acls), "ACL"))
	})
}

func (s *session) deleteACLs(acls []auth.ACL) error {
	request := kmsg.NewPtrDeleteACLsRequest()
	for _, a := range acls {
		request.Filters = append(request.Filters, kmsg.DeleteACLsRequestFilter{
			ResourceType: a.Kind, ResourceName: &a.Name, ResourcePatternType: a.Type,
			Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.Permission,
		})
	}
	response, err := request.RequestWith(s.ctx, s.client)
	for i := 0; err == nil && i < len(response.Results); i++ {
		err = aclFailure(response.Results[i].ErrorCode, response.Results[i].ErrorMessage)
	}
	return err
}
