package security

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kadm"
)

// AddUser sets a password for both variants of SCRAM.
func AddUser(ctx context.Context, admin *kadm.Client, user, password string) error {
	for _, mechanism := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
		altered, err := admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: user, Mechanism: mechanism, Iterations: 4096, Password: password}})
		if err := errors.Join(err, altered.Error()); err != nil {
			return err
		}
	}
	return nil
}

// CreateACLs fails unless every ACL is created.
func CreateACLs(ctx context.Context, admin *kadm.Client, acls *kadm.ACLBuilder) error {
	results, err := admin.CreateACLs(ctx, acls)
	for _, result := range results {
		err = errors.Join(err, result.Err)
	}
	return err
}
