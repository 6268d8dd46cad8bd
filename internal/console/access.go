package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/troupe-broker/troupe/internal/auth"
	"github.com/troupe-broker/troupe/internal/manage"
)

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
	acls, err := manage.ACLs(v.ctx, v.client, nil)
	v.tolerate(err)
	p.ACLs, p.Pager = paged(v, slices.DeleteFunc(acls, func(a auth.ACL) bool { return !wanted(a.Principal) && !wanted(a.Name) }))
	return p, nil
}

func (v *visit) setUser() (string, error) {
	name, password := strings.TrimSpace(v.Posted("user")), v.Posted("password")
	if password == "" {
		return "", invalid("A user needs a password.")
	}
	return v.With("done", "saved"), manage.SetPassword(v.ctx, v.admin, name, password)
}

func (v *visit) deleteUser() (string, error) {
	user, err := manage.User(v.ctx, v.admin, v.Posted("user"))
	if err != nil {
		return "", err
	}
	return v.With("done", "deleted"), manage.DeleteUser(v.ctx, v.admin, user)
}

func (v *visit) postedACL() (a auth.ACL, err error) {
	a.Principal, a.Host, a.Name = v.Posted("principal"), v.Posted("host"), v.Posted("resource")
	field := func(name string) []byte { return []byte(v.Posted(name)) }
	err = cmp.Or(a.Kind.UnmarshalText(field("kind")), a.Type.UnmarshalText(field("pattern")),
		a.Operation.UnmarshalText(field("operation")), a.Permission.UnmarshalText(field("permission")))
	if a.Kind == kmsg.ACLResourceTypeCluster {
		a.Name = auth.ClusterName
	}
	return a, err
}

func (v *visit) addACL() (string, error) {
	a, err := v.postedACL()
	a.Principal, a.Host, a.Name = strings.TrimSpace(a.Principal), strings.TrimSpace(a.Host), strings.TrimSpace(a.Name)
	if err = cmp.Or(err, manage.CheckACL(a)); err != nil {
		return "", invalid("%s", sentence(err.Error()))
	}
	return v.With("done", "saved"), manage.CreateACLs(v.ctx, v.client, a)
}

// deleteACL takes only a whole ACL, since a part of one would match others.
func (v *visit) deleteACL() (string, error) {
	a, err := v.postedACL()
	if err = cmp.Or(err, a.Check()); err != nil {
		return "", invalid("%s", sentence(err.Error()))
	}
	return v.With("done", "deleted"), manage.DeleteACLs(v.ctx, v.client, a)
}
