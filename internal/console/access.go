package console

import (
	"cmp"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/auth"
)

const scramIterations = 4096

type accessPage struct {
	Secured bool
	Users   []kadm.DescribedUserSCRAM
	ACLs    []auth.ACL
	Pager   pager // Of the ACLs.
	// MoreUsers is how many the page leaves out.
	MoreUsers int
}

func (v *visit) access() (any, error) {
	users, err := v.admin.DescribeUserSCRAMs(v.ctx)
	if err != nil {
		return nil, err
	}
	p, wanted := accessPage{Secured: v.node.Secured()}, v.wanted()
	for _, user := range users.Sorted() {
		if wanted(user.User) && len(p.Users) < rowsPerPage {
			p.Users = append(p.Users, user)
		} else if wanted(user.User) {
			p.MoreUsers++
		}
	}
	if !p.Secured {
		return p, nil
	}
	everything := &kmsg.DescribeACLsRequest{
		ResourceType: kmsg.ACLResourceTypeAny, ResourcePatternType: kmsg.ACLResourcePatternTypeAny,
		Operation: kmsg.ACLOperationAny, PermissionType: kmsg.ACLPermissionTypeAny,
	}
	response, err := everything.RequestWith(v.ctx, v.client)
	if err != nil {
		return nil, err
	}
	v.tolerate(refusalOf(response.ErrorCode, response.ErrorMessage))
	for _, r := range response.Resources {
		for _, a := range r.ACLs {
			if wanted(a.Principal) || wanted(r.ResourceName) {
				pattern := auth.Pattern{Kind: r.ResourceType, Type: r.ResourcePatternType, Name: r.ResourceName}
				p.ACLs = append(p.ACLs, auth.ACL{Pattern: pattern, Principal: a.Principal, Host: a.Host, Operation: a.Operation, Permission: a.PermissionType})
			}
		}
	}
	p.ACLs, p.Pager = paged(v, p.ACLs)
	return p, nil
}

func refusalOf(code int16, message *string) error {
	return refusal(kerr.ErrorForCode(code), *cmp.Or(message, new("")))
}

// setUser sets the password for both mechanisms, so that no old one lives on.
// Kafka's API takes one change to a user at a time.
func (v *visit) setUser() (string, error) {
	name, password := strings.TrimSpace(v.Posted("user")), v.Posted("password")
	if password == "" {
		return "", invalid("A user needs a password.")
	}
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		if err := v.alterUser(nil, []kadm.UpsertSCRAM{{User: name, Mechanism: mechanism, Iterations: scramIterations, Password: password}}); err != nil {
			return "", err
		}
	}
	return v.With("done", "saved"), nil
}

func (v *visit) deleteUser() (string, error) {
	name := v.Posted("user")
	users, err := v.admin.DescribeUserSCRAMs(v.ctx, name)
	err = cmp.Or(err, refusal(users[name].Err, users[name].ErrMessage))
	for _, credential := range users[name].CredInfos {
		err = cmp.Or(err, v.alterUser([]kadm.DeleteSCRAM{{User: name, Mechanism: credential.Mechanism}}, nil))
	}
	return v.With("done", "deleted"), err
}

func (v *visit) alterUser(remove []kadm.DeleteSCRAM, set []kadm.UpsertSCRAM) error {
	results, err := v.admin.AlterUserSCRAMs(v.ctx, remove, set)
	for _, result := range results {
		err = cmp.Or(err, refusal(result.Err, result.ErrMessage))
	}
	return err
}

// postedACL is one whole ACL, so deleting by it can never match others.
func (v *visit) postedACL() (a auth.ACL, err error) {
	a.Principal, a.Host, a.Name = v.Posted("principal"), v.Posted("host"), v.Posted("resource")
	field := func(name string) []byte { return []byte(v.Posted(name)) }
	err = cmp.Or(a.Kind.UnmarshalText(field("kind")), a.Type.UnmarshalText(field("pattern")),
		a.Operation.UnmarshalText(field("operation")), a.Permission.UnmarshalText(field("permission")))
	if a.Kind == kmsg.ACLResourceTypeCluster {
		a.Name = auth.ClusterName
	}
	if err = cmp.Or(err, a.Check()); err != nil {
		return a, invalid("%s", sentence(err.Error()))
	}
	return a, nil
}

func (v *visit) addACL() (string, error) {
	a, err := v.postedACL()
	if err != nil {
		return "", err
	}
	request := &kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{{
		ResourceType: a.Kind, ResourceName: strings.TrimSpace(a.Name), ResourcePatternType: a.Type,
		Principal: strings.TrimSpace(a.Principal), Host: a.Host, Operation: a.Operation, PermissionType: a.Permission,
	}}}
	response, err := request.RequestWith(v.ctx, v.client)
	if err != nil {
		return "", err
	}
	return v.With("done", "saved"), refusalOf(response.Results[0].ErrorCode, response.Results[0].ErrorMessage)
}

func (v *visit) deleteACL() (string, error) {
	a, err := v.postedACL()
	if err != nil {
		return "", err
	}
	request := &kmsg.DeleteACLsRequest{Filters: []kmsg.DeleteACLsRequestFilter{{
		ResourceType: a.Kind, ResourceName: &a.Name, ResourcePatternType: a.Type,
		Principal: &a.Principal, Host: &a.Host, Operation: a.Operation, PermissionType: a.Permission,
	}}}
	response, err := request.RequestWith(v.ctx, v.client)
	if err != nil {
		return "", err
	}
	return v.With("done", "deleted"), refusalOf(response.Results[0].ErrorCode, response.Results[0].ErrorMessage)
}
