package manage

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/troupe-broker/troupe/internal/auth"
)

// User describes a user that must exist.
func User(ctx context.Context, admin *kadm.Client, name string) (kadm.DescribedUserSCRAM, error) {
	users, err := admin.DescribeUserSCRAMs(ctx, name)
	return users[name], cmp.Or(err, Refused(users[name].Err, users[name].ErrMessage))
}

// SetPassword sets it for every mechanism, so that no old one lives on.
func SetPassword(ctx context.Context, admin *kadm.Client, name, password string) error {
	var changes []kadm.UpsertSCRAM
	for _, hash := range auth.Hashes() {
		changes = append(changes, kadm.UpsertSCRAM{User: name, Mechanism: kadm.ScramMechanism(hash), Iterations: auth.MinIterations, Password: password})
	}
	return alterUser(name, changes, func(some []kadm.UpsertSCRAM) (kadm.AlteredUserSCRAMs, error) {
		return admin.AlterUserSCRAMs(ctx, nil, slices.Clone(some)) // It writes the salts into them.
	})
}

// DeleteUser removes each of a user's credentials.
func DeleteUser(ctx context.Context, admin *kadm.Client, user kadm.DescribedUserSCRAM) error {
	var changes []kadm.DeleteSCRAM
	for _, credential := range user.CredInfos {
		changes = append(changes, kadm.DeleteSCRAM{User: user.User, Mechanism: credential.Mechanism})
	}
	return alterUser(user.User, changes, func(some []kadm.DeleteSCRAM) (kadm.AlteredUserSCRAMs, error) {
		return admin.AlterUserSCRAMs(ctx, some, nil)
	})
}

// alterUser makes the changes together, or one by one for Kafka, which takes
// only one to a user in each request.
func alterUser[Change any](name string, changes []Change, send func([]Change) (kadm.AlteredUserSCRAMs, error)) error {
	altered, err := send(changes)
	if err = cmp.Or(err, Refused(altered[name].Err, altered[name].ErrMessage)); errors.Is(err, kerr.DuplicateResource) && len(changes) > 1 {
		if err = alterUser(name, changes[:1], send); err == nil {
			err = alterUser(name, changes[1:], send)
		}
	}
	return err
}
